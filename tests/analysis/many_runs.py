"""Write COUNT synthetic runs for timing the aggregator: python tests/analysis/many_runs.py FOLDER COUNT"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

sys.path[:0] = [str(Path(__file__).parents[2] / folder) for folder in ("src", "tests")]
from fake_runs import FakeOutputs  # noqa: E402

AXES = {"model.pe": ["sin", "rel", "rope", "alibi", "none"], "optimizer.lr": [1e-4, 1e-3, 3e-3]}
SINGLES = ("model.d_ff", "model.d_model", "data.max_length", "train.max_steps", "train.batch_size")

outputs, random = FakeOutputs(sys.argv[1]), np.random.default_rng(0)
for number in range(int(sys.argv[2]) // 100):  # of each hundred, 75 are a sweep and 25 were launched singly
    fixed = {"data.name": f"corpus{number % 3}", "optimizer.warmup": 101 + number}
    scores = {cell: random.normal(30, 1, 5).tolist() for cell in product(*AXES.values())}
    outputs.sweep(f"sweep{number}", AXES, scores, seeds=[0, 1, 2, 3, 4], fixed=fixed)
    for key, value in product(SINGLES, (16, 24, 32, 48, 64)):
        outputs.run(random.normal(30, 1), settings=fixed | {key: value})
