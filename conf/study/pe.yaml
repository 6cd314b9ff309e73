# @package _global_
defaults:
  - override /data: multi30k

study:
  question: How much does the position scheme matter?
  grid:
    model.pe: [sin, learned, rel, t5, rope, alibi, none]
