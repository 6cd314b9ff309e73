# @package _global_
optimizer:
  name: sgd
  lr: 0.1
  schedule: linear
  warmup: 100
  weight_decay: 0.0
  momentum: 0.9
