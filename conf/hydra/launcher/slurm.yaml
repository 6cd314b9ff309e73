# Submits one Slurm job per run, through hydra-submitit-launcher (the `slurm` extra). You can set all of its keys.
defaults:
  - submitit_slurm

submitit_folder: ${output_dir}/slurm/%j
timeout_min: 240
# By default, a job gets 2 cores, and the memory that its model needs (at least 8 GB).
cpus_per_task: null
mem_gb: null
# Shortly before the time limit, a job gets a signal. It saves its state, goes back into the queue, and resumes later.
signal_delay_s: 120
max_num_timeout: 100
