# @package _global_
defaults:
  - override /data: multi30k

study:
  question: How does a Transformer compare with an LSTM of the same width and depth, in quality and in speed?
  grid:
    model: [enc_dec, lstm]
