import math

import pytest
import torch

from attnlab.config.schema import OptimizerConfig
from attnlab.training.loop import Recorder, train
from attnlab.training.muon import Muon
from attnlab.training.optimizers import clip_gradients
from attnlab.training.schedule import learning_rate
from attnlab.training.weights import copy_weights
from tiny import trainer


def test_noam_is_the_papers_formula():
    config = OptimizerConfig("noam", None, "inverse_sqrt", 4000)
    for step in (1, 100, 4000, 4001, 100_000):
        assert learning_rate(step, 100_000, config, 512) == pytest.approx(
            512**-0.5 * min(step**-0.5, step * 4000**-1.5)
        )


@pytest.mark.parametrize("warmup", [0, 5])
@pytest.mark.parametrize("schedule", ["constant", "linear", "cosine"])
def test_schedules_equal_pytorchs(schedule, warmup):
    optimizer, schedulers = torch.optim.SGD([torch.zeros(1)], lr=2.0), torch.optim.lr_scheduler
    theirs = {
        "constant": lambda: schedulers.ConstantLR(optimizer, 1.0),
        "linear": lambda: schedulers.LinearLR(optimizer, 1.0, 0.1, 20),
        "cosine": lambda: schedulers.CosineAnnealingLR(optimizer, 20, 0.2),
    }[schedule]()
    wanted = [2 * step / warmup for step in range(1, warmup + 1)]
    for _ in range(20):
        wanted += theirs.get_last_lr()
        optimizer.step()
        theirs.step()
    config = OptimizerConfig(lr=2.0, schedule=schedule, warmup=warmup, final_lr_ratio=0.1)
    assert [learning_rate(step + 1, 20 + warmup, config, 8) for step in range(20 + warmup)] == pytest.approx(wanted)


@pytest.mark.parametrize("shape", [(24, 64), (64, 24)])
def test_muon_follows_pytorchs_which_works_in_bf16(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = start.clone(), start.clone()
    optimizers = Muon([ours], 0.95, 0.1), torch.optim.Muon([theirs], lr=0.02, weight_decay=0.1)
    optimizers[0].param_groups[0]["lr"] = 0.02
    for _ in range(4):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()


@pytest.mark.slow
@pytest.mark.parametrize("kernels", ["fast", "textbook"])
def test_the_textbook_muon_never_rounds_to_bf16(outputs, monkeypatch, kernels):
    def weights(has_bf16):
        monkeypatch.setattr("attnlab.kernels.newton_schulz.multiplies_bf16", lambda device: has_bf16)
        made = trainer(outputs, "optimizer=muon", f"model.kernels={kernels}")
        made.step()
        return torch.nn.utils.parameters_to_vector(made.parameters)

    assert torch.equal(weights(True), weights(False)) == (kernels == "textbook")


@pytest.mark.parametrize("limit", [0.5, 100.0, None])
def test_clipping_equals_pytorchs(limit):
    ours, theirs = ([torch.nn.Parameter(torch.zeros(size)) for size in (3, 40, 2)] for _ in range(2))
    for a, b in zip(ours[:2], theirs[:2], strict=True):
        a.grad = torch.randn_like(a)
        b.grad = a.grad.clone()
    assert clip_gradients(ours, limit) == torch.nn.utils.clip_grad_norm_(theirs, limit or torch.inf)
    torch.testing.assert_close(*([each.grad for each in side] for side in (ours, theirs)))


@pytest.mark.slow
def test_accumulation_equals_one_large_batch(outputs):
    def gradients(*batch):
        made = trainer(outputs, "optimizer=sgd", "train.label_smoothing=0.1", *batch)
        made.step()
        return [each.grad for each in made.parameters], made.state.nll, made.state.tokens

    whole, parts = gradients("train.batch_size=200"), gradients("train.batch_size=64", "train.accumulate=4")
    torch.testing.assert_close(whole, parts, atol=1e-6, rtol=1e-4)


@pytest.mark.slow
def test_variants_see_the_same_batches_and_seeds_differ(outputs):
    def seen(*overrides):
        made, batches = trainer(outputs, *overrides), []
        first = copy_weights(made.model)["embedding.weight"]
        made.model.register_forward_pre_hook(
            lambda model, inputs: batches.append(inputs[0].tolist()) if model.training else None
        )
        train(made, Recorder())
        return batches, first.tolist()

    baseline = seen()
    assert baseline == seen() and len(baseline[0]) == 6
    assert baseline[0] == seen("model.pe=rel", "model.dropout=0.3", "optimizer=muon")[0]
    assert all(a != b for a, b in zip(baseline, seen("seed=1"), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "steps", "chosen"),
    [
        ([], 6, [2]),
        (["train.patience=2"], 4, [2]),
        (["train.select=last"], 6, [6]),
        (["train.average_last=3"], 6, [4, 5, 6]),
    ],
)
def test_which_weights_are_chosen(outputs, monkeypatch, settings, steps, chosen):
    made, weights = trainer(outputs, "train.eval_every=1", *settings), {}
    losses, evaluate = iter([3, 1, 2, 2, 5, 4, 0, 0]), made.evaluate

    def scripted(*arguments):
        evaluation = evaluate(*arguments)
        evaluation.metrics["loss"] = next(losses)
        return evaluation

    monkeypatch.setattr(made, "evaluate", scripted)
    recorder = Recorder()
    recorder.report = lambda: weights.update({made.state.step: copy_weights(made.model)})
    train(made, recorder)
    assert (made.state.step, made.state.best, made.state.best_step) == (steps, 1, 2)
    wanted = {name: sum(weights[step][name] for step in chosen) / len(chosen) for name in weights[1]}
    torch.testing.assert_close(made.chosen_weights(), wanted)


def test_a_tie_in_accuracy_goes_to_the_lower_loss(outputs):
    made = trainer(outputs, "train.select=accuracy")
    for made.state.step, (accuracy, loss) in enumerate([(1.0, 0.5), (1.0, 0.1), (0.9, 0.0), (1.0, 0.2)], 1):
        made.select({"accuracy": accuracy, "loss": loss})
    assert made.state.best_step == 2


@pytest.mark.slow
def test_epochs_validate_at_their_ends_and_clipping_bounds_the_update(outputs):
    plain = ["optimizer=sgd", "optimizer.momentum=0", "optimizer.schedule=constant", "optimizer.warmup=0"]
    made = trainer(
        outputs, *plain, "train.epochs=2", "train.eval_every=null", "train.accumulate=2", "optimizer.clip=0.01"
    )
    before = torch.nn.utils.parameters_to_vector(made.parameters).detach()
    made.step()
    assert (torch.nn.utils.parameters_to_vector(made.parameters) - before).norm().item() == pytest.approx(
        1e-3, rel=1e-2
    )
    train(made, Recorder())
    assert [(line["step"], line["epoch"]) for line in made.state.history] == [(4, 1), (8, 2)]  # 200 / 32 -> 7 batches


@pytest.mark.slow
def test_an_overflow_that_loss_scaling_skips_is_no_divergence(outputs):
    made = trainer(outputs, "train.precision=fp16", "train.log_every=1")
    made.scaler = torch.amp.GradScaler("cpu", init_scale=2.0**60)
    train(made, Recorder())
    assert all(line["grad_norm"] is None and math.isfinite(line["train_loss"]) for line in made.state.history)
    assert made.state.step == 6 and all(each.isfinite().all() for each in made.parameters)


@pytest.mark.slow
def test_after_an_overflow_in_one_optimizer_all_skip_the_update(outputs):
    made = trainer(outputs, "train.precision=fp16", "optimizer=muon")
    made.scaler = torch.amp.GradScaler("cpu", init_scale=2.0)
    before = copy_weights(made.model)
    with made.model.embedding.weight.register_hook(lambda gradient: gradient * math.nan):  # it is AdamW's
        made.step()
    torch.testing.assert_close(copy_weights(made.model), before, rtol=0, atol=0)
    assert made.scaler.get_scale() == 1
    made.step()
    assert all(parameter.isfinite().all() for parameter in made.parameters)
    assert not torch.equal(made.model.embedding.weight, before["embedding.weight"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        "optimizer=adam",
        "optimizer=noam optimizer.warmup=200",
        "optimizer=muon",
        "optimizer=muon model=lstm",
        "optimizer=sgd",
        "train.precision=bf16",
    ],
)
def test_every_optimizer_lowers_the_loss(outputs, settings):
    made = trainer(outputs, *settings.split(), "train.max_steps=20", "train.eval_every=20")
    before = made.evaluate("validation", searches=False).metrics["loss"]
    train(made, Recorder())
    assert made.state.best < before - 0.05
