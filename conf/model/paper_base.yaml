# @package _global_
# Vaswani et al. 2017, base: 65,110,016 parameters at 40,960 tokens. Its optimizer is `optimizer=noam`.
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
