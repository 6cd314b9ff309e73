# @package _global_
# An encoder-only (bidirectional) Transformer, for classification and masked language modelling.
defaults:
  - override /data: pydoc

model:
  architecture: encoder
