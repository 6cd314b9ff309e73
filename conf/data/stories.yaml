# @package _global_
# Short stories in the words of a small child, written by GPT-4: one story per line. The download has 673 MB.
# A run reads only the first stories, so that it suits a laptop. data.limit_train=null reads all of them.
data:
  name: stories
  tasks: [lm, masked_lm]
  tokenizer: bpe
  vocab_size: 2048
  max_length: 128
  limit_train: 100000
  limit_eval: 400

corpus:
  kind: catalogued
  title: TinyStories, in the cleaned GPT-4 version
  url: https://huggingface.co/datasets/karpathy/tinystories-gpt4-clean
  licence: CDLA-Sharing-1.0
  citation: "Eldan and Li 2023, TinyStories: How Small Can Language Models Be and Still Speak Coherent English?"
  published_rows: {train: 2712634, validation: 10000, test: 10000}
  folder: tiny_stories
  downloads:
    - repo: karpathy/tinystories-gpt4-clean
      revision: 0397e27157956705a0260709da3095bb9c43d6a7
      files:
        train: [tinystories_gpt4_clean.parquet]
      sha256: 8bacd849e57784e06ebaaab3ef7b01077ca2d9d27ce7d95f2fbe465f1483548b
      assembly: stories
  probes:
    - Once upon a time, there was a little
    - Tom found a red ball in the garden, and he
    - The dog was sad because

model:
  dropout: 0.0 # a run reads only a part of the corpus, so it cannot overfit
# A language model is model=strong by default, which has its own optimizer. This one is for all other models.
optimizer:
  lr: 3.0e-3
  warmup: 100
  schedule: linear
  weight_decay: 0.1
train:
  max_steps: 1600
  batch_size: 16
decode:
  temperature: 0.8 # affects only the samples
