# @package _global_
# The baseline is the block of Vaswani et al. 2017: post-norm, LayerNorm, ReLU and sinusoidal positions.
defaults:
  - override /data: novels

# Small enough for hundreds of runs on a laptop. The longest run reads 6% of the novels.
data:
  vocab_size: 512
  max_length: 64
model:
  d_model: 64
  d_ff: 256
  norm: post
optimizer:
  lr: 5.0e-3
train:
  max_steps: 1600
  eval_every: 800
decode:
  max_new_tokens: 16 # affects only the samples

sweep:
  ladder: train.max_steps
  max_seeds: 5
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
