# @package _global_
# Wikipedia articles, in the word-level version: already tokenised, with <unk> for rare words.
data:
  name: wikitext2
  tasks: [lm, masked_lm]
  source: text
  tokenizer: word
  word_pattern: '\S+'
  vocab_size: 34000
  max_length: 64

corpus:
  kind: catalogued
  title: WikiText-2
  url: https://huggingface.co/datasets/Salesforce/wikitext
  licence: CC BY-SA
  citation: Merity et al. 2016, Pointer Sentinel Mixture Models
  published_rows: {train: 36718, validation: 3760, test: 4358}
  downloads:
    - repo: Salesforce/wikitext
      files:
        train: [wikitext-2-v1/train-00000-of-00001.parquet]
        validation: [wikitext-2-v1/validation-00000-of-00001.parquet]
        test: [wikitext-2-v1/test-00000-of-00001.parquet]
      pad_lines: true
    - repo: Salesforce/wikitext
      config: wikitext-2-v1
      pad_lines: true
  probes:
    - The bridge was built in the early years of the
    - After the war , the band released their second
    - The species is found in the forests of

optimizer:
  lr: 2.5e-3
  warmup: 100
  schedule: linear
  weight_decay: 0.1
train:
  max_steps: 1000
  batch_size: 16
  eval_every: 250 # validation is slow: its split has a fifth as many tokens as the whole training run reads
