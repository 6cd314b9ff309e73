# @package _global_
# A model that is small enough for a laptop.
defaults:
  - override /data: multi30k
  - override /optimizer: muon # in such short runs, it learns much more than AdamW

data:
  vocab_size: 2000
model:
  d_model: 64
  d_ff: 256
optimizer:
  lr: 0.02
train:
  batch_tokens: 1000
  max_steps: 1120
  eval_every: 560
decode:
  beam: 1

sweep:
  ladder: train.max_steps
  max_seeds: 5
  tune: optimizer.lr
  match: parameters

study:
  question: How much does the position scheme matter?
  seeds: auto
  grid:
    model.pe: [sin, learned, rel, t5, rope, alibi, none]
