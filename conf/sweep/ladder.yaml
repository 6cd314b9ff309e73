# @package _global_
# The fair comparison, at 1/16, 1/4 and all of the training steps. It shows whether a gain lasts.
seed: auto

sweep:
  tune: optimizer.lr
  match: parameters
  ladder: train.max_steps
