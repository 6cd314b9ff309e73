# @package _global_
# Four of the 20 newsgroups, divided into 2,321 training, 774 validation and 774 test texts.
# data.classes=null data.split=null gives the whole corpus, with its original split by date.
data:
  name: newsgroups
  tasks: [classification]
  source: text
  target: label
  classes: [comp.graphics, rec.sport.hockey, sci.space, talk.politics.guns]
  split: [0.6, 0.2, 0.2]
  tokenizer: word
  word_pattern: '[a-z]+'
  vocab_size: 5002
  lowercase: true
  max_length: 128

corpus:
  kind: catalogued
  title: 20 Newsgroups, without headers, footers and quotes
  url: https://huggingface.co/datasets/SetFit/20_newsgroups
  licence: none stated
  citation: "Lang 1995, NewsWeeder: Learning to Filter Netnews"
  published_rows: {train: 11314, test: 7532}
  fixed_splits: true
  folder: 20newsgroups
  downloads:
    - repo: SetFit/20_newsgroups
      files:
        train: [train.jsonl]
        test: [test.jsonl]
      columns: {label: label_text}
    - repo: SetFit/20_newsgroups
      revision: refs/convert/parquet
      files:
        train: [default/train/0000.parquet]
        test: [default/test/0000.parquet]
      columns: {label: label_text}
  probes:
    - Which program can convert these image files to another format?
    - The goalie played well, but the team lost the game in overtime.
    - The probe will reach orbit around the moon two days after launch.

optimizer:
  lr: 2.0e-3
  warmup: 50
  schedule: cosine
  weight_decay: 0.1
train:
  epochs: 8
  batch_size: 32
