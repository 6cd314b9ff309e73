# @package _global_
# Additional experiments for which courses often give extra credit. The model, the data and the length of training
# are those of `study=assignment`. docs/course.md says how long the study takes.
defaults:
  - override /data: multi30k

model:
  d_model: 128
  heads: 4
  d_ff: 512
  layers: 2
optimizer:
  lr: 1.0e-3
  schedule: cosine
  warmup: 400
  weight_decay: 0.1
  clip: 1.0
train:
  batch_size: 32
  epochs: 5

study:
  question: How much do the training recipe, relative positions, cheaper attention and the main hyperparameters matter?
  variants:
    baseline: {}
    # The baseline of study=assignment, so its runs are reused.
    plain_adam: {optimizer: {name: adam, lr: 3.0e-4, schedule: constant, warmup: 0, weight_decay: 0.0, beta2: 0.999}}
    no_schedule: {optimizer: {schedule: constant, warmup: 0}}
    no_clipping: {optimizer: {clip: null}}
    relative: {model: {pe: rel}}
    sparse: {model: {attention: window, window: 4}} # the captions are short, so a wide window would hide nothing
    linear: {model: {attention: linear}}
    lr_half: {optimizer: {lr: 5.0e-4}}
    lr_double: {optimizer: {lr: 2.0e-3}}
    dropout_0: {model: {dropout: 0.0}}
    dropout_0.3: {model: {dropout: 0.3}}
