# @package _global_
# The full recipe of Vaswani et al. 2017. It needs days on one GPU, and has not been trained with attnlab.
defaults:
  - override /data: wmt14
  - override /model: paper_base
  - override /optimizer: noam

data:
  vocab_size: 37000
  max_length: 256
train:
  batch_tokens: 5000
  accumulate: 5 # about 25,000 source and 25,000 target tokens per step
  max_steps: 100000
  label_smoothing: 0.1
  eval_every: 1500 # about the paper's ten minutes between checkpoints
  average_last: 5
decode:
  beam: 4
  length_penalty: 0.6

study:
  question: Do the base and big models reach the paper's BLEU on WMT14 English-German?
  seeds: [0]
  variants:
    base: {}
    big:
      model: {d_model: 1024, heads: 16, d_ff: 4096, dropout: 0.3}
      train: {max_steps: 300000, eval_every: 600, average_last: 20}
  published:
    source: Vaswani et al. 2017
    note: The paper splits compounds before scoring, which gives 0.7 to 1.5 more than sacreBLEU.
    rows:
      - {labels: {variant: base}, figures: {test_bleu: 27.3, parameters: 65000000}}
      - {labels: {variant: big}, figures: {test_bleu: 28.4, parameters: 213000000}}
