# @package _global_
# A common course task: a small Transformer with and without position encoding, and with other numbers of heads.
defaults:
  - override /data: multi30k
  - override /optimizer: adam

model:
  d_model: 128
  heads: 4
  d_ff: 512
  layers: 2
optimizer:
  lr: 3.0e-4
train:
  batch_size: 32
  epochs: 5

study:
  question: Do positional encoding and the number of heads matter?
  variants:
    baseline: {}
    no_pe: {model: {pe: none}}
    heads_1: {model: {heads: 1}}
    heads_2: {model: {heads: 2}}
    heads_8: {model: {heads: 8}}
