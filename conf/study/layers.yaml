# @package _global_
defaults:
  - override /data: shakespeare

study:
  question: What does depth buy at an equal number of steps?
  grid:
    model.layers: [1, 2, 4, 6]
  baseline:
    model.layers: 2
