optimizer:
  warmup: 0
