# @package _global_
# Any data set on the Hugging Face Hub: data=hub data.name=ORG/NAME task=TASK. See docs/data.md.
data:
  name: ""
  tokenizer: bpe
  vocab_size: 4000

corpus:
  kind: hub
  title: A data set on the Hugging Face Hub

optimizer:
  lr: 2.0e-3
  warmup: 100
  schedule: linear
  weight_decay: 0.1
train:
  max_steps: 1000
  batch_size: 32
