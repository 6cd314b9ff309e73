# @package _global_
# Vaswani et al. 2017, big. Its optimizer is `optimizer=noam`.
defaults:
  - paper_base
  - _self_

model:
  d_model: 1024
  heads: 16
  d_ff: 4096
  dropout: 0.3
