# @package _global_
# One stack that sees both ways: classification and masked language modelling.
defaults:
  - override /data: pydoc

model:
  architecture: encoder
