# @package _global_
# Each corpus's recipe is written for AdamW, so this file only names it.
optimizer:
  name: adamw
