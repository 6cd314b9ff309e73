# @package _global_
# Questions typed into a search engine, and its answers. The validation and test splits are taken from the training data.
data:
  name: gooaq
  tasks: [qa]
  source: question
  target: answer
  tokenizer: bpe
  vocab_size: 8000
  max_length: 32
  max_target_length: 96

corpus:
  kind: catalogued
  title: GooAQ
  url: https://huggingface.co/datasets/sentence-transformers/gooaq
  licence: see the data set's page; its authors ask for non-commercial use
  citation: "Khashabi et al. 2021, GooAQ: Open Question Answering with Diverse Answer Types"
  published_rows: {train: 3012496}
  downloads:
    - repo: sentence-transformers/gooaq
      files:
        train:
          - pair/train-00000-of-00002.parquet
          - pair/train-00001-of-00002.parquet
    - repo: sentence-transformers/gooaq
  probes:
    - why do leaves change color in the fall?
    - how long should you boil a potato?
    - what is the difference between a lake and a pond?

optimizer:
  lr: 2.5e-3
  warmup: 300
  schedule: linear
  weight_decay: 0.1
train:
  max_steps: 3000
  batch_tokens: 2000
