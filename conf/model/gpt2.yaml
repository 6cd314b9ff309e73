# @package _global_
# The block of GPT-2 (Radford et al. 2019) at the default size, with random weights.
# A trained model can be converted to Hugging Face's format with `attnlab export`.
defaults:
  - override /data: pydoc

model:
  architecture: decoder
  d_model: 128
  layers: 2
  heads: 4
  d_ff: 512
  dropout: 0.1
  norm: pre
  pe: learned
  activation: gelu_tanh
  scale_embeddings: false
  embedding_gain: 0.4
