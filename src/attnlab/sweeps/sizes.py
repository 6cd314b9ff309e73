"""The size of the model that a config builds. It is counted on the model itself, so a plugin's parts count too."""

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from attnlab.config.build import changed
from attnlab.config.schema import RunConfig
from attnlab.data.corpus import Corpus
from attnlab.runs.plugins import explained
from attnlab.training.setup import prepare_task

EXAMPLES = 8


def measure(kind: str, config: RunConfig, corpus: Corpus) -> int:
    with explained():
        return count_parameters(config, corpus) if kind == "parameters" else count_flops(config, corpus)


def count_parameters(config: RunConfig, corpus: Corpus) -> int:
    task = prepare_task(config, corpus)[0]
    with torch.device("meta"):  # shapes without memory
        return sum(each.numel() for each in task.build_model().parameters() if each.requires_grad)


def count_flops(config: RunConfig, corpus: Corpus) -> int:
    """Of the matrix products and convolutions in a forward pass, per target, over the first training examples."""
    task, splits = prepare_task(changed(config, {"model.kernels": "textbook"}), corpus)
    examples = min(EXAMPLES, len(task.lengths(splits["train"], training=False)))
    batch = task.collate(splits["train"], np.arange(examples), None)
    # PyTorch counts nothing inside its fused CPU kernels, so they are switched off.
    with torch.random.fork_rng(devices=[]), torch.no_grad(), sdpa_kernel(SDPBackend.MATH):
        torch.manual_seed(0)
        model = task.build_model().eval()
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None), FlopCounterMode(display=False) as counter:
            task.loss(model, batch)
    return round(counter.get_total_flops() / len(batch.targets))
