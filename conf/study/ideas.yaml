# @package _global_
# The ideas in examples/, each added alone to a small model=strong. Run it in the top folder of a clone.
# The sizes are not matched, because the speed-ups already count what each idea costs.
defaults:
  - override /data: novels
  - override /model: strong

plugins:
  - examples/value_embedding.py
  - examples/forgetting.py
  - examples/z_loss.py
  - examples/multi_token.py
  - examples/parallel.py
  - examples/sandwich.py
  - examples/denseformer.py
  - examples/looped.py
  - examples/differential.py
  - examples/gated_delta.py
  - examples/schedule_free.py

data:
  vocab_size: 512
  max_length: 64
  limit_eval: 300
model:
  d_model: 64
  token_pair_rows: 8192
train:
  max_steps: 800
  eval_every: 800 # only at the end
decode:
  max_new_tokens: 16 # affects only the samples

sweep:
  ladder: train.max_steps
  max_seeds: 5
  tune: optimizer.lr

study:
  question: Which ideas from recent papers save compute on a laptop, and does the gain last?
  seeds: auto
  variants:
    baseline: {}
    value_embedding: {model: {value_embedding: true}}
    forgetting: {model: {forgetting: true}}
    z_loss: {model: {z_loss: true}}
    multi_token: {model: {multi_token: true}}
    parallel: {model: {block: parallel}}
    sandwich: {model: {block: sandwich}}
    denseformer: {model: {stack: dense}}
    looped: {model: {stack: looped}}
    differential: {model: {attention: differential}}
    gated_delta: {model: {sublayers: conv+delta+ffn}}
    schedule_free: {optimizer: {name: schedule_free, schedule: constant}}
