model:
  heads: 1
  kv_heads: null
