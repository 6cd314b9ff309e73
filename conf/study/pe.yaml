# @package _global_
# Short runs, in which Muon gets much further than AdamW.
defaults:
  - override /data: multi30k
  - override /optimizer: muon

train:
  max_steps: 1000

study:
  question: How much does the position scheme matter?
  grid:
    model.pe: [sin, learned, rel, t5, rope, alibi, none]
