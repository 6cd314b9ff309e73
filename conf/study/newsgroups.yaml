# @package _global_
# A course lab's five variants. Batches are drawn at random and gradients are not clipped, as in a plain loop.
defaults:
  - override /data: newsgroups
  - override /model: newsgroups_lab
  - override /optimizer: adam

optimizer:
  schedule: cosine
  clip: null
train:
  epochs: 15
  batch_size: 64
  bucketing: false

study:
  question: How do learning rate and batch size affect a small encoder's accuracy?
  seeds: [0, 1, 2, 3, 4]
  variants:
    baseline: {}
    high_lr: {optimizer: {lr: 5.0e-3}}
    low_lr: {optimizer: {lr: 1.0e-4}}
    small_batch: {train: {batch_size: 16}}
    large_batch: {train: {batch_size: 256}}
  published:
    source: UM6P course lab, 2026
    note: >-
      The lab has one seed and its own split, and its vocabulary also saw the test texts.
      It does not state its initialisation; ours is PyTorch's default.
    rows:
      - {labels: {variant: baseline}, figures: {validation_accuracy: 0.7765}}
      - {labels: {variant: high_lr}, figures: {validation_accuracy: 0.8682, test_accuracy: 0.8191}}
      - {labels: {variant: low_lr}, figures: {validation_accuracy: 0.4664}}
      - {labels: {variant: small_batch}, figures: {validation_accuracy: 0.8217}}
      - {labels: {variant: large_batch}, figures: {validation_accuracy: 0.6047}}
