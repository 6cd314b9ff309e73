# @package _global_
# The base model of Vaswani et al. 2017. It has 65,110,016 parameters with a vocabulary of 40,960 tokens.
# The paper trains it with `optimizer=noam`.
model:
  architecture: enc_dec
  d_model: 512
  layers: 6
  heads: 8
  d_ff: 2048
  dropout: 0.1
  norm: post
  init: xavier
  embedding_gain: 1.0
