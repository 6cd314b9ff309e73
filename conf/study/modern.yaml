# @package _global_
# The baseline is the block of Vaswani et al. 2017: post-norm, LayerNorm, ReLU and sinusoidal positions.
defaults:
  - override /data: shakespeare

model:
  norm: post
optimizer:
  schedule: linear
train:
  max_steps: 1000 # about one pass over the text
  eval_every: 250 # ten validations would take a sixth of the time

sweep:
  tune: optimizer.lr
  match: parameters # for a mixture of experts, all experts count

study:
  question: Which of the changes since 2017 help at a small scale, each added alone to the paper's block?
  seeds: auto
  variants:
    paper: {}
    pre_norm: {model: {norm: pre}}
    rope: {model: {pe: rope}}
    rmsnorm: {model: {norm_type: rmsnorm}}
    swiglu: {model: {activation: swiglu}}
    silu: {model: {activation: silu}}
    qk_norm: {model: {qk_norm: true}}
    value_residual: {model: {value_residual: true}}
    attention_gate: {model: {attention_gate: true}}
    softcap: {model: {softcap: 15}}
    conv: {model: {sublayers: conv+attention+ffn}}
    moe: {model: {sublayers: attention+moe}}
    wsd: {optimizer: {schedule: wsd}}
    muon: {optimizer: {name: muon, momentum: 0.95}}
  baseline:
    variant: paper
