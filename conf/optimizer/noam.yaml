# @package _global_
# Vaswani et al. 2017: lr = d_model^-0.5 * min(step^-0.5, step * warmup^-1.5). Lower `warmup` for short runs.
optimizer:
  name: noam
  lr: null
  schedule: inverse_sqrt
  warmup: 4000
  weight_decay: 0.0
  beta2: 0.98
  eps: 1.0e-9
  clip: null
