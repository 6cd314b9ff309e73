# @package _global_
# The big model of Vaswani et al. 2017. The paper trains it with `optimizer=noam`.
defaults:
  - paper_base
  - _self_

model:
  d_model: 1024
  heads: 16
  d_ff: 4096
  dropout: 0.3
