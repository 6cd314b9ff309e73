# @package _global_
defaults:
  - override /data: shakespeare

train:
  max_steps: 1000 # about one pass over the text
  eval_every: 250 # ten validations would take a sixth of the time

study:
  question: At a fixed width, how many heads are best?
  grid:
    model.heads: [1, 2, 4, 8, 16]
  baseline:
    model.heads: 4
