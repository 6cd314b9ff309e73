# @package _global_
# One text of 1,115,394 characters. The first 90% is for training, the next 5% for validation, and the last 5% for test.
data:
  name: shakespeare
  tasks: [lm, masked_lm]
  tokenizer: char
  max_length: 64

corpus:
  kind: catalogued
  title: Tiny Shakespeare
  url: https://github.com/karpathy/char-rnn
  licence: public domain text, in a repository under MIT
  citation: Karpathy 2015, char-rnn
  published_rows: {train: 40000} # lines, before the text is split
  folder: tiny_shakespeare
  downloads:
    - url: https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare
      files:
        train: [input.txt]
      sha256: 86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed
    - repo: Trelis/tiny-shakespeare
      files:
        train: [input.txt]
      sha256: 86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed
  probes:
    - My lord, the night is cold, and
    - What news dost thou bring from the
    - Good sister, speak no more of

model:
  dropout: 0.0
optimizer:
  lr: 2.5e-3
  warmup: 100
  schedule: cosine
  weight_decay: 0.1
train:
  max_steps: 2000
  batch_size: 16
decode:
  temperature: 0.8 # affects only the samples; with greedy decoding, a character model repeats one word
