# @package _global_
# Each row gets its own best learning rate, the baseline's number of parameters, and as many seeds as its verdict needs.
seed: auto

sweep:
  tune: optimizer.lr
  match: parameters
