# @package _global_
# This study uses Muon, because in such short runs it learns much more than AdamW.
defaults:
  - override /data: multi30k
  - override /optimizer: muon

train:
  max_steps: 1000

study:
  question: How much does the position scheme matter?
  grid:
    model.pe: [sin, learned, rel, t5, rope, alibi, none]
