# @package _global_
defaults:
  - override /data: shakespeare

train:
  max_steps: 1000 # about one pass over the text
  eval_every: 250 # ten validations would take a sixth of the time

study:
  question: What does depth buy at an equal number of steps?
  grid:
    model.layers: [1, 2, 4, 6]
  baseline:
    model.layers: 2
