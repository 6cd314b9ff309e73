"""Where runs are made: this process, a pool of workers, Slurm or Hydra's launchers, with the live view."""
