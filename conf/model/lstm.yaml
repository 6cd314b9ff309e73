# @package _global_
# The recurrent baseline. It uses attention for translation, and no attention for language modelling.
model:
  architecture: lstm
