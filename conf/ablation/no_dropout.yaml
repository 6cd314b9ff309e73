model:
  dropout: 0.0
  attention_dropout: 0.0
  ffn_dropout: 0.0
