# @package _global_
# The corpus of Vaswani et al. 2017. Validation is newstest2013, and test is newstest2014.
data:
  name: wmt14
  tasks: [translation]
  source: en
  target: de
  tokenizer: bpe
  vocab_size: 8000
  max_length: 128

corpus:
  kind: catalogued
  title: WMT14 English-German
  url: https://huggingface.co/datasets/wmt/wmt14
  licence: none stated
  citation: Bojar et al. 2014, Findings of the 2014 Workshop on Statistical Machine Translation
  published_rows: {train: 4508785, validation: 3000, test: 3003}
  languages: [en, de]
  folder: wmt14_{source}_{target}
  downloads:
    - repo: wmt/wmt14
      files:
        train:
          - de-en/train-00000-of-00003.parquet
          - de-en/train-00001-of-00003.parquet
          - de-en/train-00002-of-00003.parquet
        validation: [de-en/validation-00000-of-00001.parquet]
        test: [de-en/test-00000-of-00001.parquet]
    - repo: wmt/wmt14
      config: de-en
  probes:
    - The government has decided to build more schools next year.
    - Prices rose again although the harvest was good.
    - The committee will vote on the proposal on Tuesday.

model:
  norm: post
  embedding_gain: 0.5
optimizer:
  lr: 2.5e-3
  warmup: 500
  schedule: linear
  weight_decay: 0.1
train:
  batch_tokens: 1500
  label_smoothing: 0.1
  max_steps: 4000
decode:
  beam: 4
