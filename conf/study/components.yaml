# @package _global_
defaults:
  - override /data: shakespeare

train:
  max_steps: 1000 # about one pass over the text
  eval_every: 250 # ten validations would take a sixth of the time

study:
  question: Which parts of the model and of its recipe are needed?
  grid:
    ablation: [baseline, no_pe, single_head, no_residual, no_norm, post_norm, no_ffn, no_scale, no_warmup, no_clip, untied]
