optimizer:
  clip: null
