# @package _global_
# The settings are those of study=pe, so the two studies share their runs with model.pe=sin.
defaults:
  - override /data: multi30k
  - override /optimizer: muon

train:
  max_steps: 1000

study:
  question: How does a Transformer compare with an LSTM of the same width and depth, in quality and in speed?
  grid:
    model: [enc_dec, lstm]
