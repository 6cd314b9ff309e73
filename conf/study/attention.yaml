# @package _global_
defaults:
  - override /data: shakespeare

train:
  max_steps: 1000 # about one pass over the text

study:
  question: What do sparse and linear attention cost in quality?
  grid:
    model.attention: [full, window, strided, linear]
