# @package _global_
# The language reference that ships with Python, so the text differs between Python versions. Needs no network.
data:
  name: pydoc
  tasks: [lm, masked_lm]
  tokenizer: bpe
  vocab_size: 1000
  max_length: 64

corpus:
  kind: builtin
  title: Python's language reference (pydoc_data)
  url: https://docs.python.org/3/reference/
  licence: PSF License
  citation: Python Software Foundation
  probes:
    - A function returns a value when
    - If the name is not found in the class, the
    - An exception is raised when the list

optimizer:
  lr: 2.5e-3
  warmup: 60
  schedule: linear
  weight_decay: 0.1
train:
  max_steps: 800
  batch_size: 16
