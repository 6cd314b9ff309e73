# Attention scores are not divided by sqrt(d_k).
model:
  scale_scores: false
