# @package _global_
# The usual choices of current Transformers, at the default size. The corpus decides the architecture.
model:
  d_model: 128
  layers: 2
  heads: 4
  d_ff: 512
  dropout: 0.1
  norm: pre
  norm_type: rmsnorm
  pe: rope
  qk_norm: true
  activation: squared_relu
  bias: false
  init: zero_output
  embedding_gain: 0.25
