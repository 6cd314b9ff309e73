# @package _global_
# A decoder of about 36M parameters with a BPE vocabulary of 20,000 tokens, for question answering on one GPU.
defaults:
  - override /data: gooaq

model:
  architecture: decoder
  d_model: 512
  layers: 8
  heads: 8
  d_ff: 2048
  dropout: 0.1
  norm: pre
  activation: gelu
  embedding_gain: 0.4
data:
  tokenizer: bpe
  vocab_size: 20000
