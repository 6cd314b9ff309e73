# @package _global_
defaults:
  - override /data: shakespeare

train:
  max_steps: 1000 # about one pass over the text
  eval_every: 250 # ten validations would take a sixth of the time

study:
  question: What do sparse and linear attention cost in quality?
  grid:
    model.attention: [full, window, strided, linear]
