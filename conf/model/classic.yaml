# @package _global_
# The layers of 2017, trained with the corpus's own recipe. Use it where model=strong is the default.
model:
  sublayers: attention+ffn
  pe: sin
  norm_type: layernorm
  activation: relu
