# @package _global_
# Orthogonalised updates for the layers' matrices; AdamW at the same rate for embeddings, head, norms and biases.
optimizer:
  name: muon
  lr: 0.01
  schedule: linear
  warmup: 50
  weight_decay: 0.05
  momentum: 0.95
