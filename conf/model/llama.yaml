# @package _global_
# The block of Llama (Touvron et al. 2023) at the default size, with random weights.
# A trained model can be converted to Hugging Face's format with `attnlab export`.
defaults:
  - override /data: pydoc

model:
  architecture: decoder
  d_model: 128
  layers: 2
  heads: 4
  d_ff: 344 # SwiGLU has three matrices, so this has about as many parameters as d_ff=512 with ReLU
  dropout: 0.0
  norm: pre
  norm_type: rmsnorm
  pe: rope
  activation: swiglu
  bias: false
  tie_embeddings: false
  scale_embeddings: false
  embedding_gain: 0.4
