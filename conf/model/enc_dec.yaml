# @package _global_
# The Transformer of "Attention Is All You Need", for translation and summarisation.
model:
  architecture: enc_dec
