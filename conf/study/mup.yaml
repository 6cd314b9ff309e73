# @package _global_
# Small enough to take minutes on one core: 150 steps of 256 characters, one seed, and 300 lines for validation.
defaults:
  - override /data: shakespeare

data:
  max_length: 32
  limit_eval: 300
optimizer:
  warmup: 15
  schedule: linear
train:
  max_steps: 150
  batch_size: 8
  eval_every: 150 # only at the end
decode:
  max_new_tokens: 8 # affects only the samples

study:
  question: Does the best learning rate stay the same from width 64 to 512, with and without model.mup_width?
  metric: loss
  seeds: [0]
  grid:
    optimizer.lr: [2.5e-4, 5.0e-4, 1.0e-3, 2.0e-3, 4.0e-3, 8.0e-3, 1.6e-2, 3.2e-2]
  baseline:
    optimizer.lr: 4.0e-3
  variants:
    standard_64: {model: {d_model: 64, d_ff: 128}}
    standard_128: {model: {d_model: 128, d_ff: 256}}
    standard_256: {model: {d_model: 256, d_ff: 512}}
    standard_512: {model: {d_model: 512, d_ff: 1024}}
    mup_64: {model: {d_model: 64, d_ff: 128, mup_width: 64}}
    mup_128: {model: {d_model: 128, d_ff: 256, mup_width: 64}}
    mup_256: {model: {d_model: 256, d_ff: 512, mup_width: 64}}
    mup_512: {model: {d_model: 512, d_ff: 1024, mup_width: 64}}
