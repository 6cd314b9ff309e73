# @package _global_
# A news story's first sentence and its headline. The text is in lower case and tokenised, and # replaces each digit.
data:
  name: gigaword
  tasks: [summarization]
  source: document
  target: summary
  tokenizer: bpe
  vocab_size: 4000
  max_length: 96
  max_target_length: 32

corpus:
  kind: catalogued
  title: Gigaword headlines
  url: https://huggingface.co/datasets/SalmanFaroz/gigaword
  licence: none stated; derived from an LDC corpus
  citation: Graff et al. 2003; Rush et al. 2015
  published_rows: {train: 3803957, validation: 189651, test: 1951}
  downloads:
    - repo: SalmanFaroz/gigaword # an unofficial copy
      columns: {document: article}
  probes:
    - the central bank raised interest rates on monday to slow rising prices , officials said .
    - heavy rain closed roads and schools in the north of the country on friday .
    - the two leaders agreed on tuesday to hold new peace talks next month .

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
