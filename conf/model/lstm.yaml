# @package _global_
# The recurrent baseline: with attention for translation, plain for language modelling.
model:
  architecture: lstm
