# @package _global_
defaults:
  - override /data: shakespeare

train:
  max_steps: 1000 # about one pass over the text
  eval_every: 250 # ten validations would take a sixth of the time

study:
  question: How sensitive is training to the peak learning rate?
  grid:
    optimizer.lr: [3.0e-4, 1.0e-3, 3.0e-3, 1.0e-2, 3.0e-2]
  baseline:
    optimizer.lr: 3.0e-3
