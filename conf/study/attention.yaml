# @package _global_
defaults:
  - override /data: shakespeare

study:
  question: What do sparse and linear attention cost in quality?
  grid:
    model.attention: [full, window, strided, linear]
