# @package _global_
# TED talks. data.source and data.target choose the languages. One of the two must be English.
data:
  name: iwslt
  tasks: [translation]
  source: en
  target: de
  tokenizer: bpe
  vocab_size: 4000
  max_length: 128

corpus:
  kind: catalogued
  title: IWSLT2017
  url: https://huggingface.co/datasets/IWSLT/iwslt2017
  licence: CC BY-NC-ND 3.0
  citation: Cettolo et al. 2017, Overview of the IWSLT 2017 Evaluation Campaign
  published_rows: {train: 206112, validation: 888, test: 8079}
  pair_rows:
    ar-en: {train: 231713, validation: 888, test: 8583}
    de-en: {train: 206112, validation: 888, test: 8079}
    en-fr: {train: 232825, validation: 890, test: 8597}
    en-ja: {train: 223108, validation: 871, test: 8469}
    en-ko: {train: 230240, validation: 879, test: 8514}
    en-zh: {train: 231266, validation: 879, test: 8549}
  languages: [en, ar, de, fr, ja, ko, zh]
  folder: iwslt2017_{source}_{target}
  downloads:
    - repo: IWSLT/iwslt2017
      revision: refs/convert/parquet
      files:
        train: ["iwslt2017-{source}-{target}/train/0000.parquet"]
        validation: ["iwslt2017-{source}-{target}/validation/0000.parquet"]
        test: ["iwslt2017-{source}-{target}/test/0000.parquet"]
    - repo: IWSLT/iwslt2017
      files:
        train: ["data/2017-01-trnted/texts/{source}/{target}/{source}-{target}.zip"]
  probes:
    - I want to tell you a story about my family.
    - We know that the world is changing very quickly.
    - What would happen if every child could go to school?

model:
  norm: post
  embedding_gain: 0.5
optimizer:
  lr: 2.5e-3
  warmup: 300
  schedule: linear
  weight_decay: 0.1
train:
  batch_tokens: 1500
  label_smoothing: 0.1
  max_steps: 2000
decode:
  beam: 4
