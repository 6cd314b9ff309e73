"""A run's id and its stored code are those of the code that ran."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import attnlab
from attnlab.cli import run
from attnlab.job.execute import execute
from attnlab.job.plan import Planner
from attnlab.model import attention
from attnlab.runs import plugins
from attnlab.runs.composer import Composer
from attnlab.source.fingerprint import fingerprint
from attnlab.source.snapshot import PACKAGE
from attnlab.workers import server
from tiny import ROOT, TINY, command, record, records, torchrun

SCHEME = """
    from helpers.slopes import SLOPE
    @attnlab.register("model.pe", "log", log_strength=1.0)
    class Log(attnlab.Positions):
        def bias(self, q, distance): return -SLOPE * self.config.log_strength * distance.abs().log1p()[None, None]
"""
PATCH = """
    import attnlab.model.attention as textbook
    original = textbook.attention
    textbook.attention = lambda q, k, v, scale, *rest: original(q, k, v, 5 * scale, *rest)
"""


@pytest.fixture
def idea(plugin):
    plugin("SLOPE = 1", "ideas/helpers/slopes.py")
    return plugin(SCHEME, "ideas/mine.py")


@pytest.fixture
def plan(outputs):
    def planned(*overrides):
        composer = Composer()
        return Planner().plan(composer.compose(composer.prepare([*TINY, outputs, *overrides])))

    return planned


@pytest.fixture
def checkout(here):
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, here / name, ignore=shutil.ignore_patterns("__pycache__"))
    return here / "src" / "attnlab"


def script(code, *arguments, source=ROOT / "src"):
    Path("script.py").write_text(f"import attnlab\nTINY = {TINY}\n{textwrap.dedent(code)}", encoding="utf-8")
    return command(*arguments, cwd=".", program=[sys.executable, "script.py"], env={"PYTHONPATH": str(source)})


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("def f(x):\n    return x * 0\n", '# note\r\ndef f( x ):\r\n  """Doc."""\r\n  return (x *\r\n 0)\r\n', True),
        ("a = setting(1, 'Help', at_least=1)", "a = setting(1, 'Better help', at_least=1)", True),
        ("raise UserError(f'{x} is bad' + ' a' * n)", "raise UserError('Bad.' + ' b' * n)", True),
        ("log.warning('a' if x else 'b')", "log.warning('c' if x else 'd')", True),
        ("def f(x):\n    return x * 0\n", "def f(x):\n    return x * 1\n", False),
        ("a = setting('sin', 'Help')", "a = setting('rel', 'Help')", False),
        ("loss = MeanError('l1')", "loss = MeanError('l2')", False),
        ("raise KeyError('a')", "raise KeyError('b')", True),
        ("print(steer('a'))", "print(steer('b'))", False),
        ("def cut_notice(n):\n    return f'{n} were cut'", "def cut_notice(n):\n    return f'Cut: {n}'", True),
        ("cause = f'{n} are equal.'", "cause = f'{n} repeat.'", True),
        ("prompt = 'Answer this.'", "prompt = 'Answer that.'", False),
        ("torch.einsum('ij->i', x)", "torch.einsum('ij->j', x)", False),
    ],
)
def test_only_what_the_code_does_counts(one, other, is_same):
    assert (fingerprint(one.encode(), PACKAGE / "a.py") == fingerprint(other.encode(), PACKAGE / "a.py")) == is_same


@pytest.mark.slow
def test_a_plugin_and_its_imports_count_only_in_the_runs_that_use_it(idea, plugin, plan):
    def ids():
        return [plan(idea, f"model.pe={pe}").identity.id for pe in ("sin", "log")]

    baseline, first = ids()
    assert baseline == plan().identity.id
    plugin("SLOPE = 1  # as in the paper", "ideas/helpers/slopes.py")
    assert ids() == [baseline, first]
    plugin("SLOPE = 2", "ideas/helpers/slopes.py")
    second = ids()
    plugin(SCHEME.replace("log1p", "sqrt"), "ideas/mine.py")
    assert second[0] == ids()[0] == baseline and len({first, second[1], ids()[1]}) == 3


@pytest.mark.slow
def test_a_plugin_that_patches_or_registers_nothing_counts_always_and_leaves_the_caller_alone(plugin, plan, train):
    plain, original = train(), attention.attention
    assert plan(plugin("UNUSED = 1")).identity.id != plain.id
    patched = train(plugin(PATCH + '    attnlab.register("model.activation", "mish")(F.mish)\n'))
    assert patched.metrics != plain.metrics and record(patched)["kernels"]["attention"] == "textbook"
    assert train().id == plain.id and attention.attention is original
    plain.predict("The dog sleeps.")
    patched.predict("The dog sleeps.")
    with pytest.raises(attnlab.UserError, match=r"mine\.py has changed attnlab.*restart Python"):
        plain.predict("The dog sleeps.")
    assert train("force=true", "output_dir=own").metrics == plain.metrics


@pytest.mark.slow
def test_a_change_to_torch_counts_always_and_needs_a_restart_to_end(plugin, plan):
    plain = plan().identity.id
    assert plan(plugin('F.relu = F.relu\nattnlab.register("model.activation", "mish")(F.mish)')).identity.id != plain
    plan()
    with pytest.raises(attnlab.UserError, match="restart"):
        plugins.refuse_other_patches()


def test_a_patch_is_applied_once(plugin):
    plugin(PATCH, "a.py"), plugin("", "b.py")
    plugins.load_plugins(["a.py"])
    patched = attention.attention
    plugins.load_plugins(["b.py", "a.py"])
    assert attention.attention is patched


@pytest.mark.slow
def test_the_order_of_two_patches_counts(plugin, plan):
    plugin(PATCH, "a.py"), plugin(PATCH.replace("5 * scale", "1 + scale"), "b.py")
    assert plan("plugins=a.py,b.py").identity.id != plan("plugins=b.py,a.py").identity.id


@pytest.mark.slow
def test_a_generator_is_run_again_when_any_data_key_changes(plugin, plan):
    named = plugin("""
        @attnlab.register("data", "ones")
        def ones(split, config): return [(split + " a" * config.max_length, split)] * 9
    """)
    one, other = (plan(named, "data=ones", "task=qa", f"data.max_length={each}").corpus for each in (4, 5))
    assert one.fingerprints != other.fingerprints


@pytest.mark.slow
def test_an_edit_after_planning_changes_nothing(idea, plugin, plan, train):
    job = plan(idea, "model.pe=log", "output_dir=own")
    wanted = train(idea, "model.pe=log")
    plugin("SLOPE = 9", "ideas/helpers/slopes.py")
    assert train(idea, "model.pe=log").metrics != wanted.metrics
    plugins.activate(())  # as on a cluster
    execute(job)
    assert record(job.folder)["metrics"] == wanted.metrics
    assert "SLOPE = 1" in (job.folder / "code/helpers/slopes.py").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_run_opens_only_with_the_code_that_trained_it(idea, plugin, train, capsys):
    made, baseline = train(idea, "model.pe=log"), train(idea)
    wanted, copy = made.predict("The dog sleeps."), made.folder / "code" / "mine.py"
    attnlab.load(baseline)
    with pytest.raises(attnlab.UserError, match=r"mine\.py, which you did not name"):
        attnlab.load(made)
    plugin("SLOPE = 9", "ideas/helpers/slopes.py")
    for name in ("predict", "evaluate", "chat"):
        assert run(name, [str(made.folder), *["a"] * (name == "predict"), "--plugins", "ideas/mine.py"]) == 1
        assert f"has changed since. The run keeps a copy in {copy}" in capsys.readouterr().err
    shutil.rmtree("ideas")
    assert attnlab.load(made, plugins=[copy]).predict("The dog sleeps.") == wanted == made.predict("The dog sleeps.")


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["fork", "spawn", "basic", "submitit_local", "torchrun"])
def test_every_launcher_gives_the_same_plugin_run(idea, train, monkeypatch, launcher):
    arguments = [idea, "model.pe=log", "model.log_strength=2"]
    if launcher == "torchrun":
        done = torchrun(*TINY, *arguments, cwd=".")
        assert done.returncode == 0, done.stderr
    else:
        monkeypatch.setattr(server, "CAN_FORK", server.CAN_FORK and launcher != "spawn")
        monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
        chosen = [] if launcher in ("fork", "spawn") else [f"hydra/launcher={launcher}"]
        assert run("train", ["-m", *TINY, *arguments, *chosen]) == 0
    (made,), alone = records("outputs"), train(*arguments)
    assert made["id"] == alone.id
    assert made["metrics"]["test"]["loss"] == pytest.approx(alone.metrics["test"]["loss"], 1e-4)


@pytest.mark.slow
def test_scripts_and_notebooks_cannot_train_under_a_wrong_id(checkout):
    done = script(
        """
        import importlib, pathlib, pytest
        def edit(path, old, new):
            pathlib.Path(path).write_text(pathlib.Path(path).read_text().replace(old, new))

        @attnlab.register("model.activation", "mine")
        def mine(x): return x.tanh()
        assert "script.py" in (attnlab.train([*TINY, "model.activation=mine"]).folder / "run.json").read_text()
        with pytest.raises(attnlab.UserError, match="writefile"):
            exec("attnlab.register('model.activation', 'cell')(mine)", {"attnlab": attnlab, "mine": mine})

        code = "import attnlab; K = 1; attnlab.register('model.activation', 'b')(lambda x: K * x * 2)"
        pathlib.Path("other.py").write_text(code)
        import other
        first = attnlab.train([*TINY, "model.activation=b"])
        other.K = 5
        with pytest.raises(attnlab.UserError, match="a global variable has changed"):
            attnlab.train([*TINY, "model.activation=b"])
        other.K = 1
        edit("other.py", "2", "30")
        with pytest.raises(attnlab.UserError, match="not what .*other.py defines.*restart"):
            attnlab.train([*TINY, "model.activation=b"])
        importlib.reload(other)
        assert attnlab.train([*TINY, "model.activation=b"]).metrics != first.metrics

        from attnlab.model.positions import T5Bias
        T5Bias.FARTHEST = 64
        with pytest.raises(attnlab.UserError, match="T5Bias.FARTHEST was replaced.*plugins=FILE"):
            attnlab.train(TINY)
        T5Bias.FARTHEST = 128

        plain = attnlab.train(TINY)
        edit("src/attnlab/config/model.py", "Attention heads", "Number of attention heads")
        assert attnlab.train(TINY).id == plain.id
        edit("src/attnlab/model/layers.py", "skip + self", "skip - self")
        with pytest.raises(attnlab.UserError, match="layers.py was edited.*restart"):
            attnlab.train(TINY)
        """,
        source=checkout.parent,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_an_edit_in_mid_command_reaches_neither_the_run_nor_its_cache(checkout, train):
    done = script(
        """
        import pathlib
        from attnlab.job.plan import Planner
        from attnlab.runs.composer import Composer
        job = Planner().plan(Composer().compose(TINY))
        for name in ("data/tokenizer.py", "data/tokens.py", "model/layers.py"):
            pathlib.Path("src/attnlab", name).write_text("raise RuntimeError")
        from attnlab.job.execute import execute
        execute(job)
        """,
        source=checkout.parent,
    )
    assert done.returncode == 0, done.stderr
    assert [(each["id"], each["metrics"]) for each in records("outputs")] == [(train().id, train().metrics)]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs Git")
def test_the_stored_patch_restores_an_edit(checkout, here):
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments], check=True)

    git("init", "-q"), git("add", "src"), git("commit", "-qm", "a")
    path = checkout / "model" / "layers.py"
    edited = path.read_text(encoding="utf-8").replace("return skip + self", "return skip + 2 * self")
    path.write_text(edited, encoding="utf-8")
    assert command(*TINY, cwd=here, program=[sys.executable, "src/main.py"]).returncode == 0
    (patch,) = here.glob("outputs/runs/*/code/attnlab.patch")
    assert attnlab.load(patch.parent.parent)._predictor.notices[0].startswith("This run was trained with another")
    git("checkout", "-q", "src"), git("apply", str(patch))
    assert path.read_text(encoding="utf-8") == edited and len(patch.read_bytes()) < 1000
