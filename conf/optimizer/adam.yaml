# @package _global_
# Adam with PyTorch's defaults, no weight decay and a constant learning rate.
optimizer:
  name: adam
  lr: 1.0e-3
  schedule: constant
  warmup: 0
  weight_decay: 0.0
  beta2: 0.999
