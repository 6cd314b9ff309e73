"""What a plugin may register, and the messages when it may not."""

import re
import signal
from functools import cached_property
from pathlib import Path

import pytest
import torch

import attnlab
from attnlab import registry
from attnlab.cli import run
from attnlab.model.positions import Positions
from attnlab.runs.composer import Composer, compose_run
from attnlab.training.trainer import Trainer
from tiny import TINY, record, trainer

SCHEME = """
    @attnlab.register("model.pe", "log", log_strength=1.0)
    class Log(attnlab.Positions):
        def bias(self, q, distance): return -self.config.log_strength * distance.abs().log1p()[None, None]
"""
FUNCTION = "\ndef mine(x): return x"


@pytest.mark.parametrize(
    ("code", "wanted"),
    [
        ("x = 1\ny = x / 0", r"mine.py, line 5:.*y = x / 0.*ZeroDivisionError"),
        ("def f(:", r"mine.py, line 4: "),
        ("import not_installed", r"mine.py, line 4:.*No module named 'not_installed'"),
        ("raise SystemExit", r"mine.py, line 4"),
        (
            '@attnlab.register("model.activation", "relu")' + FUNCTION,
            r"line 4: The name model.activation=relu is taken",
        ),
        ('@attnlab.register("model.activaton", "a")' + FUNCTION, "Did you mean model.activation"),
        ('@attnlab.register("model.activation", "a+b")' + FUNCTION, "cannot be the name of a part"),
        ('@attnlab.register("model.activation", "a", slope=1)' + FUNCTION, r"function of \(x, slope\)"),
        ('@attnlab.register("model.pe", "a")' + FUNCTION, "subclass of attnlab.Positions"),
        ('@attnlab.register("optimizer.schedule", "a")' + FUNCTION, r"function of \(step, steps, config\)"),
        ('@attnlab.register("metric", "a")\ndef f(p, r): ...', 'better="higher"'),
        ('@attnlab.register("metric", "loss", better="lower")\ndef f(p, r): ...', "is taken"),
        ('@attnlab.register("data", "multi30k")\ndef f(split, config): ...', "data=multi30k is taken"),
        (SCHEME.replace("log_strength=", "heads="), "model.heads is taken"),
        (SCHEME.replace("log_strength=", "window="), "model.window is taken by model.attention=window"),
        (SCHEME.replace("=1.0", "=None"), "takes its type from its default"),
        (SCHEME + SCHEME, r"line 8: The name model.pe=log is taken by .*mine.py, line 4"),
    ],
)
def test_a_faulty_plugin_is_explained_before_any_job(plugin, capsys, code, wanted):
    assert run("train", ["-m", plugin(code), "seed=0,1"]) == 1
    assert re.search(wanted, capsys.readouterr().err, re.S) and not Path("outputs").exists()


@pytest.mark.parametrize(("name", "wanted"), [("nothing.py", "does not exist"), (".", "is a folder")])
def test_a_missing_plugin(here, name, wanted):
    with pytest.raises(attnlab.UserError, match=wanted):
        compose_run([f"plugins={name}"])


@pytest.mark.slow
def test_an_error_in_forward_shows_the_users_line(sublayer, train):
    with pytest.raises(attnlab.UserError, match=r"(?s)mine\.py, line 10:.*return x @ x.*RuntimeError"):
        train(*sublayer("return x @ x"))
    with pytest.raises(attnlab.UserError, match=r"mine\.py\) got the shape .* and returned"):
        train(*sublayer("return x[:, :1]"))
    with pytest.raises(attnlab.UserError, match="returned NoneType"):
        train(*sublayer("x + 1"))
    with pytest.raises(attnlab.UserError, match=r"mine\.py\) failed\. TypeError: .*takes 1 positional"):
        train(*sublayer("return x", init="self.forward = lambda x: x"))


@pytest.mark.slow
def test_an_option_is_typed_and_applies_only_to_its_part(plugin, capsys):
    named = plugin(SCHEME)
    assert compose_run([named, "model.pe=log", "model.log_strength=2"]).model.log_strength == 2.0
    assert compose_run([named, "model.log_strength=2"]) == compose_run([named])
    for typed, wanted in (("2", "applies only to model.pe=log"), ("much", "must be a number")):
        assert run("train", [named, f"model.log_strength={typed}"]) == 1 and wanted in capsys.readouterr().err
    assert run("train", [named, "--help"]) == 0 and "model.log_strength=1.0" in capsys.readouterr().out
    with pytest.raises(attnlab.UserError, match=r"model\.pe=log is not valid"):
        compose_run(["model.pe=log"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["my idea, 2.py", "想法/我的.py", "random.py", "torch.py", "tokenizers.py"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_any_file_name_and_windows_line_ends(plugin, name, encoding):
    named = plugin(SCHEME + "    # 对数\n", name)
    Path(name).write_bytes(Path(name).read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert compose_run([named, "model.pe=log"]).part("model.pe").file == Path(name).resolve()


@pytest.mark.slow
def test_a_study_names_its_plugins_and_may_use_their_corpus(plugin, here, capsys):
    plugin(SCHEME + '    @attnlab.register("data", "ab")\n    def ab(split, config): yield from [(split, "b")] * 9\n')
    (here / "conf" / "study").mkdir(parents=True)
    study = "# @package _global_\ndefaults: [override /data: ab]\nplugins: mine.py\ntask: translation\n"
    study += "study: {seeds: [0], grid: {model.pe: [sin, log], model.log_strength: [1, 2]}}\n"
    (here / "conf" / "study" / "mine.yaml").write_text(study, encoding="utf-8")
    assert run("train", ["--config-dir", "conf", "study=mine", "dry_run=true"]) == 0, capsys.readouterr().err
    assert len(re.findall(r"^new .* ab-enc_dec-", capsys.readouterr().out, re.M)) == 3


def test_the_cached_description_is_what_an_import_gives():
    for part in registry.every_part():
        real = part.load()
        names = [name for name in dir(real) if name[0] != "_" and not callable(getattr(real, name))]
        names = [name for name in names if not isinstance(getattr(real, name), property | cached_property)]
        assert {name: part.trait(name) for name in names} == {name: getattr(real, name) for name in names}, part
        if isinstance(real, type) and issubclass(real, Positions):
            assert part.overrides("bias") == (real.bias is not Positions.bias)
    assert attnlab.Positions is Positions and attnlab.register is registry.register


@pytest.mark.slow
def test_sublayers_have_one_spelling_and_their_place(outputs):
    assert compose_run(["model.sublayers=attention"]) == compose_run(["model.ffn=false"])
    assert compose_run(["model.sublayers=ffn+attention", "model.ffn=false"]) == compose_run(["ablation=no_ffn"])
    layer = trainer(outputs, "model.sublayers=ffn+attention+ffn").model.decoder.layers[0]
    assert list(dict(layer.named_children())) == ["feed_forward", "self_attention", "cross_attention", "feed_forward_2"]
    with pytest.raises(attnlab.UserError, match="Did you mean ffn"):
        Composer().compose(["model.sublayers=attention+fnn"])


@pytest.mark.slow
def test_an_optimizers_groups_keep_their_own_ratio_of_the_rate(plugin, outputs):
    named = plugin("""
        @attnlab.register("optimizer.name", "two_rates")
        def two_rates(groups, config):
            groups[1]["lr"] = 10 * config.lr
            return torch.optim.SGD(groups, config.lr)
    """)
    made = trainer(outputs, named, "optimizer.name=two_rates", "optimizer.lr=0.2")
    made.step()
    assert [group["lr"] for group in made.optimizers[0].param_groups] == pytest.approx([0.1, 1.0])


@pytest.mark.slow
def test_a_fixed_rate_is_kept_and_a_tasks_recipe_yields_to_typed_keys(plugin, outputs):
    named = plugin("""
        attnlab.register("optimizer.name", "frozen")(lambda g, c: torch.optim.SGD([g[0], g[1] | {"lr": 0}], c.lr))
        attnlab.register("optimizer.name", "no_rate")(lambda groups, config: torch.optim.SGD(groups))
        from attnlab.tasks.translation import Translation
        @attnlab.register("task", "mine")
        class Mine(Translation):
            recipe = {"train.epochs": 3}
    """)
    factors = [trainer(outputs, named, f"optimizer.name={name}").rate_factors for name in ("frozen", "no_rate")]
    assert factors == [[1, 0], [1, 1]]
    own, typed = (compose_run([named, "task=mine", *more]).train for more in ([], ["train.max_steps=5"]))
    assert (own.epochs, own.max_steps, typed.epochs, typed.max_steps) == (3, None, None, 5)


@pytest.mark.slow
def test_buffers_are_saved_averaged_and_resumed(sublayer, monkeypatch):
    monkeypatch.setattr("attnlab.launch.single.loaded_plugins", tuple)  # it trains here, where the test can stop it
    forward = "if self.training and torch.is_grad_enabled(): self.mean += 0.1 * x.mean((0, 1)).detach()"
    arguments = [*TINY, "model=decoder", "train.average_last=2"]
    arguments += sublayer(forward, "return x - self.mean", init='self.register_buffer("mean", torch.zeros(16))')
    unbroken = attnlab.train([*arguments, "output_dir=unbroken"])
    loaded = attnlab.load(unbroken, plugins="mine.py")._predictor
    assert loaded.model.decoder.layers[0].mine.sublayer.mean.abs().max() > 0.01
    with torch.no_grad():
        again = loaded.task.evaluate(loaded.model, trainer(*arguments).splits["test"], None).metrics["loss"]
    assert again == pytest.approx(unbroken.metrics["test"]["loss"], rel=1e-6)

    shares = Trainer.shares

    def interrupted(self, indices):
        if self.state.step == 3 and "test" in self.splits:  # the self-check's trainer has no test split
            signal.raise_signal(signal.SIGINT)
        return shares(self, indices)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "shares", interrupted)
        attnlab.train(arguments)
    assert (
        record(attnlab.train(arguments))["files"]["model.safetensors"] == record(unbroken)["files"]["model.safetensors"]
    )


@pytest.mark.slow
def test_the_textbook_kernels_give_the_same_run_up_to_rounding(train):
    fast, textbook = train("model.dropout=0"), train("model.dropout=0", "model.kernels=textbook")
    assert set(record(textbook)["kernels"].values()) == {"textbook"} and record(fast)["kernels"]["attention"] == "fast"
    assert textbook.id != fast.id and textbook.metrics["test"] == pytest.approx(fast.metrics["test"], rel=1e-4)
