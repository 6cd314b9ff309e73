# @package _global_
# TED talks in about sixty languages, already tokenised. data.source and data.target choose a pair.
data:
  name: ted
  tasks: [translation]
  source: en
  target: de
  tokenizer: bpe
  vocab_size: 8000
  max_length: 128

corpus:
  kind: catalogued
  title: TED multilingual talks
  url: https://huggingface.co/datasets/neulab/ted_multi
  licence: CC BY-NC-ND, as TED's talks
  citation: Qi et al. 2018, When and Why Are Pre-Trained Word Embeddings Useful for Neural Machine Translation?
  published_rows: {train: 258098, validation: 6049, test: 7213} # before rows that lack either language are skipped
  folder: ted_{source}_{target}
  downloads:
    - repo: neulab/ted_multi
      revision: refs/convert/parquet
      sparse: true
  probes:
    - I would like to show you a picture of our city .
    - Nobody believed that this idea could work .
    - Why do we sleep , and why do we dream ?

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
