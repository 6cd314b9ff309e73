# @package _global_
# The model that reached a given loss soonest in our trials (docs/performance.md), with its optimizer.
# The corpus decides the architecture. src/attnlab/config/recipe.py adapts these keys to the rest of the run.
model:
  d_model: 96
  layers: 2
  heads: 2
  d_ff: 256
  sublayers: conv+attention+ffn
  token_pairs: true
  norm: pre
  norm_type: rmsnorm
  pe: rope
  qk_norm: true
  activation: squared_relu
  bias: false
  init: zero_output
  embedding_gain: 0.25
  tie_embeddings: false
optimizer:
  name: muon
  lr: 0.02
  lr_follows_budget: true
  schedule: wsd
  wsd_decay: 0.7
  warmup: 10
  weight_decay: 0.01
  momentum: 0.85
  beta1: 0.8
  beta2: 0.95
