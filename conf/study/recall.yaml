# @package _global_
defaults:
  - override /data: recall

data:
  eval_lengths: [4, 16, 32, 64]

sweep:
  tune: optimizer.lr

study:
  question: Which position schemes, attention variants and convolutions learn recall, and keep it on longer inputs?
  seeds: auto
  variants:
    sin: {}
    learned: {model: {pe: learned}}
    rel: {model: {pe: rel}}
    t5: {model: {pe: t5}}
    rope: {model: {pe: rope}}
    alibi: {model: {pe: alibi}}
    no_pe: {model: {pe: none}}
    conv: {model: {sublayers: conv+attention+ffn}}
    conv_rope: {model: {sublayers: conv+attention+ffn, pe: rope}}
    conv_no_pe: {model: {sublayers: conv+attention+ffn, pe: none}}
    # These variants have the convolution too, so if one fails, its kind of attention is the cause.
    conv_window: {model: {sublayers: conv+attention+ffn, pe: none, attention: window}}
    conv_strided: {model: {sublayers: conv+attention+ffn, pe: none, attention: strided}}
    conv_linear: {model: {sublayers: conv+attention+ffn, pe: none, attention: linear}}
  baseline:
    variant: sin
