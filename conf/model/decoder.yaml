# @package _global_
# A decoder-only Transformer, for language modelling and question answering.
defaults:
  - override /data: pydoc

model:
  architecture: decoder
