# @package _global_
defaults:
  - override /data: multi30k

optimizer:
  warmup: 200
train:
  batch_size: 32 # examples, so that both variants take the same steps over the same data
  max_steps: 900 # one pass over the data
  eval_every: 900
decode:
  beam: 1

study:
  question: Do batches of similar length and cheap dropout masks cost any quality?
  seeds: auto
  variants:
    plain: {train: {bucketing: false}, model: {cheap_dropout: false}}
    fast: {}
