# @package _global_
# News items in four classes. The validation split is taken from the training data.
data:
  name: ag_news
  tasks: [classification]
  source: text
  target: label
  tokenizer: bpe
  vocab_size: 8000
  lowercase: true
  max_length: 128

corpus:
  kind: catalogued
  title: AG News
  url: https://huggingface.co/datasets/fancyzhx/ag_news
  licence: research, non-commercial
  citation: Zhang, Zhao and LeCun 2015, Character-level Convolutional Networks for Text Classification
  published_rows: {train: 120000, test: 7600}
  fixed_splits: true
  downloads:
    - repo: fancyzhx/ag_news
      files:
        train: [data/train-00000-of-00001.parquet]
        test: [data/test-00000-of-00001.parquet]
      label_names: [World, Sports, Business, Sci/Tech]
    - repo: fancyzhx/ag_news
      revision: refs/convert/parquet
      files:
        train: [default/train/0000.parquet]
        test: [default/test/0000.parquet]
      label_names: [World, Sports, Business, Sci/Tech]
  probes:
    - The home team scored twice in the last minute to win the cup.
    - Shares of the airline fell after it reported a loss for the quarter.
    - Researchers release software that protects computers from a new virus.

optimizer:
  lr: 1.0e-3
  warmup: 100
  schedule: linear
  weight_decay: 0.1
train:
  max_steps: 1200
  batch_size: 32
