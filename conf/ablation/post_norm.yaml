model:
  norm: post
