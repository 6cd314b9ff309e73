model:
  ffn: false
