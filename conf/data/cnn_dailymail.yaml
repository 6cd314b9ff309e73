# @package _global_
# News articles and their highlights, version 3.0.0.
data:
  name: cnn_dailymail
  tasks: [summarization]
  source: article
  target: highlights
  tokenizer: bpe
  vocab_size: 8000
  max_length: 400
  max_target_length: 100

corpus:
  kind: catalogued
  title: CNN/DailyMail
  url: https://huggingface.co/datasets/abisee/cnn_dailymail
  licence: none stated for the articles
  citation: Hermann et al. 2015; See et al. 2017
  published_rows: {train: 287113, validation: 13368, test: 11490}
  downloads:
    - repo: abisee/cnn_dailymail
      files:
        train:
          - 3.0.0/train-00000-of-00003.parquet
          - 3.0.0/train-00001-of-00003.parquet
          - 3.0.0/train-00002-of-00003.parquet
        validation: [3.0.0/validation-00000-of-00001.parquet]
        test: [3.0.0/test-00000-of-00001.parquet]
    - repo: abisee/cnn_dailymail
      config: 3.0.0
  probes:
    - A storm cut power to thousands of homes on Sunday. Repairs will take a week, the mayor said.
    - Police have found the painting that was stolen from a museum last year. Two men were arrested.
    - A teenager has won the city marathon. She began to run only two years ago, her coach said.

model:
  norm: post
  embedding_gain: 0.5
optimizer:
  lr: 2.5e-3
  warmup: 200
  schedule: linear
  weight_decay: 0.1
train:
  max_steps: 1500
  batch_tokens: 3200
  label_smoothing: 0.1
