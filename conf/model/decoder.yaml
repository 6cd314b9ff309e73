# @package _global_
# One causal stack: language modelling and question answering.
defaults:
  - override /data: pydoc

model:
  architecture: decoder
