# @package _global_
# The size of nanoGPT's CPU recipe, with today's usual choices. Tuned on the validation split alone.
defaults:
  - override /data: shakespeare
  - override /model: modern
  - override /optimizer: muon

model:
  layers: 4
  dropout: 0.0
  tie_embeddings: false
optimizer:
  lr: 0.06
  momentum: 0.9
  weight_decay: 0.01
  warmup: 10
train:
  batch_size: 16
  max_steps: 260
  eval_every: 1000 # only at the end

study:
  question: How soon can 0.8M parameters reach nanoGPT's loss of 1.898 on the last tenth of Tiny Shakespeare?
