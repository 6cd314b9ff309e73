# @package _global_
# The encoder of a course lab on 20 Newsgroups. It has 419,968 parameters without the classification head.
defaults:
  - override /data: newsgroups

model:
  architecture: encoder
  d_model: 64
  layers: 2
  heads: 4
  d_ff: 128
  activation: gelu
  norm: pre
  pe: learned
  max_positions: 512
  dropout: 0.1
  attention_dropout: 0.1
  ffn_dropout: 0.1
  scale_embeddings: false
  embedding_gain: 8.0 # gives a standard deviation of 1, which is PyTorch's default
