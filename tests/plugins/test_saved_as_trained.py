"""The model that is scored is the model that the user wrote, trained and saved. Otherwise the run is refused."""

import io
import signal
from contextlib import suppress

import numpy as np
import pytest
import torch

import attnlab
from attnlab.training.findings import Findings
from attnlab.training.interrupts import Stopped
from attnlab.training.loop import Recorder, review, train
from attnlab.training.weights import copy_weights, load_weights
from tiny import TINY, trainer

LM = ["model=decoder", "data.max_length=12", "train.batch_size=4", "optimizer.lr=0.03"]
SUBLAYER = """
import itertools, types
import numpy as np
STEPS, CLOCK, TICKS = 0, types.SimpleNamespace(step=0), itertools.count()

@attnlab.register("model.sublayers", "mine")
class Mine(nn.Module):
    count = 0
    def __init__(self, config, causal):
        super().__init__()
        self.output = nn.Linear(16, 16)
        {init}
    def forward(self, x, context):
        global STEPS
        if self.training:
            {training}
        return self.output({result})
"""


@pytest.fixture
def module(plugin):
    def write(result, init="pass", training="pass", more=""):
        code = SUBLAYER.format(result=result, init=init, training=training) + more
        return [*LM, plugin(code), "model.sublayers=mine+ffn"]

    return write


@pytest.fixture
def optimizer(plugin):
    def write(body, classes=""):
        code = (
            f'import numpy as np\n{classes}\n@attnlab.register("optimizer.name", "mine")\ndef mine(groups, config):\n'
        )
        return [*LM, plugin(f"{code}    {body}\n"), "optimizer.name=mine"]

    return write


class Saved(Recorder):
    """Holds one state, as a checkpoint file does."""

    def __init__(self, made):
        self.file = io.BytesIO()
        torch.save(made.state_dict(), self.file)

    def saved_state(self):
        return torch.load(io.BytesIO(self.file.getvalue()), weights_only=True)


def assert_resumes_exactly(*arguments):
    """Returns the uninterrupted run, which holds its chosen weights."""
    unbroken, resumed = trainer(*arguments), trainer(*arguments)
    for _ in range(4):
        unbroken.step()
        review(unbroken)
    saved = Saved(unbroken)
    train(unbroken, Recorder())
    train(resumed, saved)
    torch.testing.assert_close(copy_weights(resumed.model), copy_weights(unbroken.model), rtol=0, atol=0)
    assert resumed.state.latest == unbroken.state.latest and unbroken.findings == Findings()
    return unbroken


LEARNT = {
    "a float": ("x * self.fade", "self.fade = 0.0", "self.fade += 0.3"),
    "a NumPy number": ("x * float(self.fade)", "self.fade = np.float32(0)", "self.fade += np.float32(0.3)"),
    "a tensor from None": (
        "x if self.shift is None else x + self.shift",
        "self.shift = None",
        "self.shift = torch.randn(16)",
    ),
    "a new attribute": ("x * getattr(self, 'fade', 0)", "pass", "self.fade = getattr(self, 'fade', 0) + 1"),
    "a list": ("x * len(self.seen)", "self.seen = []", "self.seen.append((x.detach()[0, 0], 'x'))"),
    "a buffer that is not persistent": (
        "x * self.fade.clone()",
        "self.register_buffer('fade', torch.zeros(1), persistent=False)",
        "self.fade += 0.3",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("code", LEARNT.values(), ids=LEARNT)
def test_an_attribute_that_changes_is_resumed(module, outputs, code):
    assert_resumes_exactly(outputs, *module(*code))


@pytest.mark.slow
def test_a_signal_in_a_step_lets_it_end_so_that_it_is_counted_once(module, outputs):
    made = trainer(outputs, *module("x * self.steps", "self.steps = 0", "self.steps += 1"))
    made.model.register_forward_hook(lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt), made.interrupts, suppress(Stopped):
        made.step()
    assert made.state.step == made.model.decoder.layers[0].mine.sublayer.steps == 1


@pytest.mark.slow
@pytest.mark.parametrize(("best_step", "fade"), [(2, 0), (3, 1)])
def test_the_best_weights_come_with_the_attributes_of_their_step(module, outputs, best_step, fade):
    init = "self.steps = self.fade = 0"
    made = trainer(outputs, *module("x * self.fade", init, "self.steps += 1; self.fade = max(0, self.steps - 2)"))
    for step in range(1, 6):
        made.step()
        made.select({"loss": abs(step - best_step)})
    load_weights(made.model, made.chosen_weights())
    assert made.model.decoder.layers[0].mine.sublayer.fade == fade


@pytest.mark.slow
def test_a_loaded_model_and_a_child_run_have_the_attributes(module, outputs):
    init = "self.fade, self.noise = 0, torch.randn(16)"
    arguments = [outputs, *module("x * self.noise * self.fade", init, "self.fade += 1"), "train.eval_every=1"]
    made = attnlab.train([*TINY, *arguments])
    loaded = attnlab.load(made, plugins="mine.py")
    best = min(made.history.to_dict("records"), key=lambda line: line["validation_loss"])
    assert made.metrics["validation"]["loss"] == best["validation_loss"]
    assert loaded.model.decoder.layers[0].mine.sublayer.fade == best["step"]
    child = trainer(*arguments, f"init_from={made.folder}", "seed=1")
    assert child.evaluate("validation", searches=False).metrics["loss"] == pytest.approx(best["validation_loss"])


SETS_GLOBAL = """
@attnlab.register("optimizer.schedule", "mine")
def schedule(step, steps, config):
    CLOCK.step = step
    return 1.0
"""
REFUSED = {
    "a class counts its instances": (
        ("x * self.index", "Mine.count += 1; self.index = Mine.count"),
        r"twice.*Mine\.count",
    ),
    "a hidden counter": (("x * self.index", "self.index = next(TICKS)"), r"twice.*decoder\.layers\.0\.mine"),
    "a start without a seed": (
        ("x", "self.output.bias.data += np.random.default_rng().random()"),
        r"twice.*mine\.output\.bias",
    ),
    "a fixed seed": (("x", "torch.manual_seed(5)"), r"constructor sets torch's seed \(model\.sublayers=mine"),
    "the run's own seed": (("x", "torch.manual_seed(0)"), "constructor sets torch's seed"),
    "a seed in each pass": (("x", "pass", "torch.manual_seed(0)"), "forward pass sets torch's seed"),
    "a class counts steps": (("x * Mine.count", "pass", "Mine.count += 1"), r"saved model differs.*Mine\.count"),
    "a global counts steps": (("x * STEPS", "pass", "STEPS += 1"), "saved model differs.*STEPS"),
    "an object counts steps": (
        ("x * self.clock.step", "self.clock = types.SimpleNamespace(step=0)", "self.clock.step += 1"),
        r"saved model differs.*mine\.clock\.step",
    ),
    "only training depends on it": (("x", "pass", "STEPS += 1; x = x * STEPS"), "resumed run would differ.*STEPS"),
    "dropout in scoring": (("F.dropout(x, 0.1)",), r"twice gives two different outputs of decoder\.layers\.0\.mine"),
    "scoring counts": (
        ("x * (self.seen.append(1) or len(self.seen))", "self.seen = []"),
        r"Scoring changes .*mine\.seen",
    ),
    "modules in a list": (
        ("self.more[0](x)", "self.more = [nn.Linear(16, 16)]"),
        r"uses .*mine\.more.*neither trained",
    ),
    "a plain tensor": (("x * self.gain", "self.gain = torch.ones(16, requires_grad=True)"), r"uses .*mine\.gain"),
    "a scaled parameter": (("x * self.gain", "self.gain = nn.Parameter(torch.ones(16)) * 2"), r"uses .*mine\.gain"),
    "a module made in each pass": (("nn.LayerNorm(16)(x)",), r"uses a parameter of the shape \(16,\)"),
    "a cut gradient": (
        ("x * self.gain.item()", "self.gain = nn.Parameter(torch.ones(1))"),
        r"No gradient reaches .*mine\.gain",
    ),
    "a rounded gate": (
        ("x * self.gain.round()", "self.gain = nn.Parameter(torch.ones(16))"),
        r"No gradient reaches .*mine\.gain",
    ),
}


@pytest.mark.parametrize(("code", "wanted"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_put_right_is_refused_and_named(module, outputs, code, wanted):
    with pytest.raises(attnlab.UserError, match=rf"{wanted}.*model\.check=false"):
        trainer(outputs, *module(*code))


@pytest.mark.slow
def test_a_global_that_a_schedule_sets_is_refused_unless_the_check_is_off(module, outputs):
    arguments = [outputs, *module("x * CLOCK.step", more=SETS_GLOBAL), "optimizer.schedule=mine"]
    with pytest.raises(attnlab.UserError, match=r"CLOCK\.step"):
        trainer(*arguments)
    trainer(*arguments, "model.check=false").step()


HARMLESS = {
    "a counter for a name": ("x", "Mine.count += 1; self.name = Mine.count"),
    "a log in a global": ("x", "pass", "STEPS += 1"),
    "fixed random features": ("x @ self.features", "self.features = torch.randn(16, 16)"),
    "a frozen parameter": ("x * self.gain", "self.gain = nn.Parameter(torch.ones(16), requires_grad=False)"),
    "a spectral norm": ("self.inner(x)", "self.inner = nn.utils.spectral_norm(nn.Linear(16, 16))"),
    "a recomputed pass": ("x", "pass", "x = torch.utils.checkpoint.checkpoint(self.output, x, use_reentrant=True)"),
    "a kept activation": ("x", "pass", "self.latest = x"),
    "a table that is built on demand": ("x * vars(self).setdefault('table', (torch.ones(16), 2))[0]",),
}


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
@pytest.mark.parametrize("code", HARMLESS.values(), ids=HARMLESS)
def test_harmless_state_passes(module, outputs, code):
    assert trainer(outputs, *module(*code)).findings == Findings()


@pytest.mark.slow
def test_state_that_matters_only_late_fails_the_run(module, outputs):
    code = "x * (self.clock.step > 7)", "self.clock = types.SimpleNamespace(step=0)", "self.clock.step += 1"
    made = trainer(outputs, *module(*code), "train.max_steps=9")
    with pytest.raises(attnlab.UserError, match=r"saved model would differ .* decoder\.layers\.0\.mine"):
        train(made, Recorder())


@pytest.mark.parametrize("model", ["modern", "enc_dec", "encoder", "lstm"])
def test_a_built_in_model_saves_only_its_tensors(outputs, model):
    made = trainer(outputs, f"model={model}", "train.max_steps=1", "data.max_length=20")
    made.step()
    made.evaluate("validation", searches=False)
    assert copy_weights(made.model).keys() == dict(made.model.named_parameters()).keys()


# Optimizers

AVERAGING = """
class Averaging(torch.optim.SGD):
    '''Schedule-free SGD: it steps z, averages x, and takes gradients at y = 0.1 z + 0.9 x.'''
    is_training = False
    steps = 0
    @torch.no_grad()
    def step(self):
        assert self.is_training
        self.steps += 1
        for group in self.param_groups:
            for y in group["params"]:
                z = self.state[y].setdefault("z", y.clone())
                x = (y - 0.1 * z) / 0.9
                z -= group["lr"] * y.grad
                y.copy_(0.1 * z + 0.9 * x.lerp(z, 1 / self.steps))
    def move(self, is_training, share):
        if self.is_training != is_training:
            for y, state in self.state.items():
                y.data.lerp_(state["z"], share)
        self.is_training = is_training
    def eval(self): self.move(False, 1 - 1 / 0.9)
    def train(self): self.move(True, 0.1)
"""


@pytest.mark.slow
def test_a_schedule_free_optimizer_is_scored_at_its_average(optimizer, outputs):
    arguments = [outputs, *optimizer("return Averaging(groups, config.lr)", AVERAGING), "train.select=last"]
    arguments += ["optimizer.lr=1"]
    unbroken = assert_resumes_exactly(*arguments)
    plain, visited = trainer(*arguments), []
    for _ in range(6):  # without any validation
        plain.step()
        visited.append(plain.optimizers[0].state[plain.model.embedding.weight]["z"].clone())
    torch.testing.assert_close(unbroken.model.embedding.weight, torch.stack(visited).mean(dim=0))
    assert torch.equal(unbroken.model.embedding.weight, plain.chosen_weights()["embedding.weight"])
    assert unbroken.evaluate("validation", searches=False).metrics["loss"] == unbroken.state.latest


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["float64", "float32"])
def test_numpy_numbers_in_an_optimizer_are_resumed(optimizer, outputs, kind):
    assert_resumes_exactly(outputs, *optimizer(f"return torch.optim.RMSprop(groups, config.lr, np.{kind}(0.9))"))


WRAPPER = """
class Wrapper(torch.optim.SGD):
    def step(self):
        self.inner = getattr(self, "inner", None) or torch.optim.Adam(self.param_groups[0]["params"])
        self.inner.step()
"""


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("return torch.optim.SGD(groups[:1], config.lr)", r"leaves out .*query\.bias"),
        ("return torch.optim.SGD([groups[0] | {'rule': lambda: 1}, groups[1]], config.lr)", "cannot be saved"),
        ("return Wrapper(groups, config.lr)", r"resumed run would differ.*optimizer0\.inner"),
    ],
)
def test_a_faulty_optimizer_is_refused(optimizer, outputs, body, wanted):
    with pytest.raises(attnlab.UserError, match=wanted):
        trainer(outputs, *optimizer(body, WRAPPER))


@pytest.mark.parametrize(
    "body",
    [
        "assert 'embedding.weight' in groups[0]['param_names']; return torch.optim.SGD(groups, config.lr)",
        "return torch.optim.SGD([{'params': groups[0]['params'][::-1]}, groups[1]], config.lr)",
    ],
)
def test_groups_name_their_parameters_and_load_a_state_without_names(optimizer, outputs, body):
    made = trainer(outputs, *optimizer(body))
    saved = made.state_dict()
    del saved["attributes"]
    for group in saved["optimizers"][0]["param_groups"]:
        del group["param_names"]
    made.load_state_dict(saved)
    groups = made.optimizers[0].param_groups
    named = {name: id(one) for group in groups for name, one in zip(group["param_names"], group["params"], strict=True)}
    assert named == {name: id(parameter) for name, parameter in made.model.named_parameters()}


# Tasks

LINES = """
@attnlab.register("task", "mine")
class Lines(attnlab.Task):
    columns, architectures, metrics = ("text",), ("decoder",), {"perplexity": "lower"}
    steps = 0
    def collate(self, split, indices, epoch):
        rows = split.source.take(indices, self.max_length)
        return attnlab.Batch.of_rows([row[:-1] for row in rows], [row[1:] for row in rows], self.tokenizer.pad)
    def predict(self, model, texts, decode, seed=0):
        return texts
    def loss(self, model, batch):
        self.steps += 1
        loss = super().loss(model, batch)
        loss.objective = loss.objective * self.steps
        return loss
"""


@pytest.fixture
def lines(plugin, here):
    def write(code=LINES):
        text = "".join(f"line {number} has some words\n\n\n" for number in range(100))
        (here / "lines.txt").write_text(text, encoding="utf-8")
        return [*LM, plugin(code), "task=mine", "data=file", "data.path=lines.txt", "optimizer.clip=null"]

    return write


@pytest.mark.slow
def test_blank_lines_cost_no_step_and_a_tasks_counter_is_resumed(lines, outputs):
    made = assert_resumes_exactly(outputs, *lines(), "train.log_every=1")
    assert all(line["train_loss"] > 0 for line in made.state.history) and made.task.steps == 6
    texts = made.splits["train"].texts["source"].to_pylist()
    trained_on = sorted(index for batch in made.batches(0) for index in batch)
    assert trained_on == [index for index, text in enumerate(texts) if text.strip()]


@pytest.mark.slow
def test_blank_lines_that_fill_a_batch_do_not_change_a_score(lines, outputs, monkeypatch):
    made = trainer(outputs, *lines())
    together = made.evaluate("test").metrics["loss"]
    monkeypatch.setattr("attnlab.tasks.base.evaluation_batches", lambda lengths: np.arange(len(lengths))[:, None])
    assert made.evaluate("test").metrics["loss"] == pytest.approx(together)
    assert made.splits["test"].source.lengths.min() == 1


@pytest.mark.slow
def test_a_batch_without_targets_changes_nothing(lines, outputs):
    only_sevens = "rows = [row if '7' in self.tokenizer.decode(row) else [] for row in rows]\n        return attnlab"
    arguments = [*lines(LINES.replace("return attnlab", only_sevens)), "train.batch_size=1", "train.log_every=1"]
    made = trainer(outputs, *arguments, "data.limit_eval=null")
    moved = []
    for _ in range(6):
        before, count = made.model.embedding.weight.clone(), made.state.count
        made.step()
        moved.append(not torch.equal(before, made.model.embedding.weight))
        assert moved[-1] == (made.state.count > count)
    assert False in moved


def test_random_batches_in_scoring_are_refused(lines, outputs):
    noisy = "rows = [torch.randint(5, 9, (12,)).tolist() for row in rows]\n        return attnlab"
    with pytest.raises(attnlab.UserError, match="`collate` of task=mine makes two different batches"):
        trainer(outputs, *lines(LINES.replace("return attnlab", noisy)))
