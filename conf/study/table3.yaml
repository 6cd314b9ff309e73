# @package _global_
# Table 3 of Vaswani et al. 2017, with a quarter of its widths and half its depths.
# Each row differs from the base model by the same ratio as in the paper.
defaults:
  - override /data: multi30k
  - override /optimizer: muon # in so few steps, it learns much more than the paper's Adam

model:
  d_model: 128
  d_ff: 512
  heads: 8
  layers: 3
  dropout: 0.1
  norm: post
train:
  label_smoothing: 0.1
  max_steps: 600

study:
  question: Do the paper's model variations rank the same way at a small scale?
  variants:
    base: {}
    A_heads_1: {model: {heads: 1}}
    A_heads_4: {model: {heads: 4}}
    A_heads_16: {model: {heads: 16}}
    A_heads_32: {model: {heads: 32}}
    B_d_k_4: {model: {d_k: 4}}
    B_d_k_8: {model: {d_k: 8}}
    C_layers_1: {model: {layers: 1}}
    C_layers_2: {model: {layers: 2}}
    C_layers_4: {model: {layers: 4}}
    C_d_model_64: {model: {d_model: 64}}
    C_d_model_256: {model: {d_model: 256}}
    C_d_ff_256: {model: {d_ff: 256}}
    C_d_ff_1024: {model: {d_ff: 1024}}
    D_dropout_0: {model: {dropout: 0.0}}
    D_dropout_0.2: {model: {dropout: 0.2}}
    D_smoothing_0: {train: {label_smoothing: 0.0}}
    D_smoothing_0.2: {train: {label_smoothing: 0.2}}
    E_learned: {model: {pe: learned}}
  published:
    source: Vaswani et al. 2017, table 3
    note: >-
      The paper trains models four times as wide and twice as deep on WMT14, with Adam for 100,000 steps, and scores
      newstest2013 with its own vocabulary and BLEU. Compare the differences between rows, not the levels.
    rows:
      - {labels: {variant: base}, figures: {validation_bleu: 25.8, validation_perplexity: 4.92}}
      - {labels: {variant: A_heads_1}, figures: {validation_bleu: 24.9, validation_perplexity: 5.29}}
      - {labels: {variant: A_heads_4}, figures: {validation_bleu: 25.5, validation_perplexity: 5.0}}
      - {labels: {variant: A_heads_16}, figures: {validation_bleu: 25.8, validation_perplexity: 4.91}}
      - {labels: {variant: A_heads_32}, figures: {validation_bleu: 25.4, validation_perplexity: 5.01}}
      - {labels: {variant: B_d_k_4}, figures: {validation_bleu: 25.1, validation_perplexity: 5.16}}
      - {labels: {variant: B_d_k_8}, figures: {validation_bleu: 25.4, validation_perplexity: 5.01}}
      - {labels: {variant: C_layers_1}, figures: {validation_bleu: 23.7, validation_perplexity: 6.11}}
      - {labels: {variant: C_layers_2}, figures: {validation_bleu: 25.3, validation_perplexity: 5.19}}
      - {labels: {variant: C_layers_4}, figures: {validation_bleu: 25.5, validation_perplexity: 4.88}}
      - {labels: {variant: C_d_model_64}, figures: {validation_bleu: 24.5, validation_perplexity: 5.75}}
      - {labels: {variant: C_d_model_256}, figures: {validation_bleu: 26.0, validation_perplexity: 4.66}}
      - {labels: {variant: C_d_ff_256}, figures: {validation_bleu: 25.4, validation_perplexity: 5.12}}
      - {labels: {variant: C_d_ff_1024}, figures: {validation_bleu: 26.2, validation_perplexity: 4.75}}
      - {labels: {variant: D_dropout_0}, figures: {validation_bleu: 24.6, validation_perplexity: 5.77}}
      - {labels: {variant: D_dropout_0.2}, figures: {validation_bleu: 25.5, validation_perplexity: 4.95}}
      - {labels: {variant: D_smoothing_0}, figures: {validation_bleu: 25.3, validation_perplexity: 4.67}}
      - {labels: {variant: D_smoothing_0.2}, figures: {validation_bleu: 25.7, validation_perplexity: 5.47}}
      - {labels: {variant: E_learned}, figures: {validation_bleu: 25.7, validation_perplexity: 4.92}}
