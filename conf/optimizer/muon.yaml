# @package _global_
# Muon trains the matrices of the layers with orthogonalised updates.
# AdamW trains the embeddings, the output layer, the norms and the biases, at the same learning rate.
optimizer:
  name: muon
  lr: 0.01
  schedule: linear
  warmup: 50
  weight_decay: 0.05
  momentum: 0.95
