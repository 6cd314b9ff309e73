# Each file overrides the ones before it. src/attnlab/config/overlays.py puts them in order with the other settings.
defaults:
  - schema
  - _self_
  - data: grammar
  - model: null
  - optimizer: null
  - sweep: null
  - study: null
  - ablation: baseline
  - override hydra/sweeper: attnlab
  - override hydra/launcher: local
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# If these are null, attnlab chooses a task and an architecture that fit the corpus and each other.
task: null
model:
  architecture: null

variant: null

# Hydra needs no output folder, because each run makes its own, named after its run id.
hydra:
  job:
    name: attnlab
  run:
    dir: .
  sweep:
    dir: .
    subdir: .
  output_subdir: null
  callbacks:
    search:
      _target_: attnlab.launch.search.SearchSetup
