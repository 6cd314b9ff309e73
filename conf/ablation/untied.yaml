model:
  tie_embeddings: false
