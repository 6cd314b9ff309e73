# @package _global_
# Your own files: data=file data.path=FILE_OR_FOLDER task=TASK. See docs/data.md.
data:
  name: file
  tokenizer: bpe
  vocab_size: 4000

corpus:
  kind: file
  title: Your own files

# A language model is model=strong by default, which has its own optimizer. This one is for all other models.
optimizer:
  lr: 2.0e-3
  warmup: 100
  schedule: linear
  weight_decay: 0.1
train:
  max_steps: 1000
  batch_size: 32
