# @package _global_
# The Transformer is that of study=pe, so the two studies can share runs.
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
  question: How does a Transformer compare with an LSTM of the same size, in quality and in speed?
  seeds: auto
  grid:
    model: [enc_dec, lstm]
