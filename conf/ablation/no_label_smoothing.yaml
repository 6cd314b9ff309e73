train:
  label_smoothing: 0.0
