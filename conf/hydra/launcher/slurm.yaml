# A Slurm job a run, through hydra-submitit-launcher (the `slurm` extra), whose keys all apply.
defaults:
  - submitit_slurm

submitit_folder: ${output_dir}/slurm/%j
timeout_min: 240
cpus_per_task: 2
mem_gb: 8
# Before the time limit a job is signalled, saves, is requeued and resumes.
signal_delay_s: 120
max_num_timeout: 100
