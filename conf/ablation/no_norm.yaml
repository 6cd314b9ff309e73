model:
  norm: none
