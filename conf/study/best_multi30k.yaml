# @package _global_
# docs/performance.md has the scores and times. Text and scores are lower-cased, as in the published figure.
defaults:
  - override /data: multi30k
  - override /optimizer: muon

data:
  lowercase: true
model:
  layers: 4
  d_ff: 256
  dropout: 0.25
  pe: rope
optimizer:
  warmup: 250
  weight_decay: 0.1
train:
  batch_tokens: 3000
  max_steps: 4500
  eval_every: 250
  average_last: 4
decode:
  beam: 5

study:
  question: How good can a small Transformer get on Multi30k on a CPU?
  seeds: [0]
  published:
    source: Wu et al. 2021
    note: Both scores are BLEU on lower-cased, Moses-tokenised text. They train with Adam and a 10,000-token BPE.
    rows:
      - {labels: {}, figures: {test_tokenized_bleu: 41.02}}
