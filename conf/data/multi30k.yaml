# @package _global_
# Image captions. The test split is test_2016_flickr.
data:
  name: multi30k
  tasks: [translation]
  source: en
  target: de
  tokenizer: bpe
  vocab_size: 4000
  max_length: 128

corpus:
  kind: catalogued
  title: Multi30k
  url: https://github.com/multi30k/dataset
  licence: none stated; the captions derive from Flickr30k
  citation: "Elliott et al. 2016, Multi30K: Multilingual English-German Image Descriptions"
  published_rows: {train: 29000, validation: 1014, test: 1000}
  languages: [en, de]
  folder: multi30k_{source}_{target}
  downloads:
    - repo: bentrevett/multi30k
      files:
        train: [train.jsonl]
        validation: [val.jsonl]
        test: [test.jsonl]
    - url: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw
      files:
        train: [train.en.gz, train.de.gz]
        validation: [val.en.gz, val.de.gz]
        test: [test_2016_flickr.en.gz, test_2016_flickr.de.gz]
  probes:
    - A woman in a green coat is feeding two horses.
    - Three children are watching a man who is painting a boat.
    - A small dog chases a big dog across the snow.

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
  max_steps: 3500
decode:
  beam: 4
