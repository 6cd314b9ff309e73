# @package _global_
# 99 English novels from 1840 to 1920: 63 MB, one paragraph per line. Of every 5,000 paragraphs, 20 are for validation
# and 20 for test, so the held-out text comes from the same novels as the training text.
data:
  name: novels
  tasks: [lm, masked_lm]
  tokenizer: bpe
  vocab_size: 2048
  max_length: 128

corpus:
  kind: catalogued
  title: English novels of the European Literary Text Collection (ELTeC-eng)
  url: https://github.com/COST-ELTeC/ELTeC-eng
  licence: public domain texts; the markup is CC BY 4.0
  citation: Burnard (editor), ELTeC-eng, COST Action CA16204
  published_rows: {train: 210973, validation: 860, test: 840}
  folder: eltec_novels
  downloads:
    - url: https://raw.githubusercontent.com/COST-ELTeC/ELTeC-eng/3db3b6738a836f0e1b276b6c9703e42f4297f978
      checksums: novels.sha256
      assembly: novels
  probes:
    - It was late in the evening when the old
    - She folded the letter, and said that
    - The doctor had not been long in the village before

model:
  dropout: 0.0 # a run reads only a part of the corpus, so it cannot overfit
# A language model is model=strong by default, which has its own optimizer. This one is for all other models.
optimizer:
  lr: 3.0e-3
  warmup: 100
  schedule: linear
  weight_decay: 0.1
train:
  max_steps: 1600
  batch_size: 16
decode:
  temperature: 0.8 # affects only the samples
