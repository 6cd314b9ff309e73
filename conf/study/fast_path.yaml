# @package _global_
defaults:
  - override /data: multi30k

train:
  batch_size: 32 # examples, so that both variants take the same steps over the same data

study:
  question: Do batches of similar length and cheap dropout masks cost any quality?
  variants:
    plain: {train: {bucketing: false}, model: {cheap_dropout: false}}
    fast: {}
