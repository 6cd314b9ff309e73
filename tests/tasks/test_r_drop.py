import numpy as np
import pytest
import torch
from torch.nn import functional as F

import attnlab
from attnlab.config.build import changed
from attnlab.config.checks import check
from attnlab.config.schema import RunConfig
from attnlab.runs.composer import compose_run
from tiny import colour_data, trainer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "kernels"), [("translation", "fast"), ("translation", "textbook"), ("classification", "fast")]
)
def test_r_drop_follows_the_papers_formula(outputs, tmp_path, monkeypatch, task, kernels):
    monkeypatch.setattr("attnlab.kernels.chunked_loss.chunk_rows", lambda classes: 8)
    data = [*colour_data(tmp_path, task), f"model.kernels={kernels}"]
    made = trainer(outputs, *data, "train.r_drop=5", "train.label_smoothing=0.1", "model.dropout=0.3")
    batch, outputs_seen = made.task.collate(made.splits["train"], np.arange(6), 0), []
    made.model.register_forward_hook(lambda model, inputs, output: outputs_seen.append(output))
    loss = made.loss(made.model, batch)

    scored = slice(None) if batch.scored is None else batch.scored
    passes = [made.model.head(each.flatten(0, -2)[scored]) for each in outputs_seen[0].chunk(2)]
    p, q = (torch.distributions.Categorical(logits=each) for each in passes)
    divergence = (torch.distributions.kl_divergence(p, q) + torch.distributions.kl_divergence(q, p)).sum()
    smoothed, nll = (
        sum(F.cross_entropy(each, batch.targets, label_smoothing=smoothing, reduction="sum") for each in passes)
        for smoothing in (0.1, 0)
    )
    wanted = (smoothed + 5 / 2 * divergence) / 2
    assert divergence > 0.01
    torch.testing.assert_close((loss.objective, loss.nll), (wanted, nll / 2))
    gradients = (torch.autograd.grad(each, made.parameters, retain_graph=True) for each in (loss.objective, wanted))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_r_drop_does_not_go_with_a_teacher():
    with pytest.raises(attnlab.UserError, match="each replaces the loss"):
        check(
            changed(
                RunConfig(), {"train.r_drop": 5, "distill.teacher": "earlier", "train.epochs": 1, "train.batch_size": 1}
            )
        )


def test_r_drop_is_off_without_dropout():
    assert [compose_run(["train.r_drop=5", f"model.dropout={each}"]).train.r_drop for each in (0.1, 0)] == [5, 0]
