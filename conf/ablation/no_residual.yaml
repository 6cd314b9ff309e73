model:
  residual: false
