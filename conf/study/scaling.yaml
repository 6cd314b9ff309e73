# @package _global_
defaults:
  - override /data: shakespeare

train:
  max_steps: 1000 # about one pass over the text
  eval_every: 250 # ten validations would take a sixth of the time

study:
  question: How does quality grow with the number of parameters, at an equal number of steps?
  variants:
    d32: {model: {d_model: 32, d_ff: 128, heads: 1}}
    d64: {model: {d_model: 64, d_ff: 256, heads: 2}}
    d128: {model: {d_model: 128, d_ff: 512, heads: 4}}
    d256: {model: {d_model: 256, d_ff: 1024, heads: 8}}
  baseline:
    variant: d128
