# @package _global_
defaults:
  - override /data: shakespeare

data:
  max_length: 64
  eval_contexts: [64, 128, 256, 512]

train:
  max_steps: 1000 # about one pass over the text
  eval_every: 250 # ten validations would take a sixth of the time

study:
  question: Trained on 64 tokens, which position schemes still work on longer texts?
  metric: loss_at_512
  grid:
    model.pe: [sin, learned, rel, t5, rope, alibi, none]
