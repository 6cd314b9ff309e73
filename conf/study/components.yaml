# @package _global_
defaults:
  - override /data: novels

# Small enough for hundreds of runs on a laptop. The longest run reads 3.5% of the novels.
data:
  vocab_size: 512
  max_length: 64
  limit_eval: 300
model:
  d_model: 64
  d_ff: 256
optimizer:
  lr: 5.0e-3
train:
  eval_every: 1000 # only at the end
decode:
  max_new_tokens: 16 # affects only the samples

sweep:
  ladder: train.max_steps
  max_seeds: 5
  tune: optimizer.lr
  match: parameters

study:
  question: Which parts of the model and of its recipe are needed?
  seeds: auto
  grid:
    ablation: [baseline, no_pe, single_head, no_residual, no_norm, post_norm, no_ffn, no_scale, no_warmup, no_clip, untied]
    train.max_steps: [160, 400, 1000] # in 1/16 of the steps, the model would learn nothing
