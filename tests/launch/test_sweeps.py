"""Sweeps, started as a user starts them."""

import json
import shlex
import shutil
import sys
from itertools import product

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

import attnlab
from attnlab.analysis.records.collect import collect
from attnlab.cli import run
from attnlab.config.overrides import prepare
from attnlab.job import resources
from attnlab.job.plan import Planner
from attnlab.launch import pool
from attnlab.launch.sweep import run_sweep
from attnlab.runs.composer import Composer
from attnlab.sweeps.grid import expand
from tiny import MAIN, ROOT, TINY, command, history, record, records, torchrun

SWEEP = ["-m", *TINY, "model.heads=2,7", "ablation=baseline,no_pe,no_dropout", "seed=0"]


def sweep_records(folder):
    return [json.loads(path.read_text(encoding="utf-8")) for path in sorted(folder.glob("outputs/sweeps/*/sweep.json"))]


def plan_only(*arguments):
    """Writes the sweep's record, and trains nothing."""
    with pytest.raises(attnlab.UserError, match="incomplete"):
        run_sweep(Composer(), list(arguments), lambda jobs: {})


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("数据 sweep")
    return folder, command(*SWEEP, cwd=folder)


@pytest.mark.slow
def test_valid_cells_run_once_and_the_others_are_listed_first(swept):
    folder, done = swept
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.index("model.heads=7 does not divide") < done.stderr.index("[1/2]")
    assert [each["status"] for each in records(folder / "outputs")] == ["finished"] * 2
    (sweep,) = sweep_records(folder)
    assert sweep["axes"] == {"model.heads": [2], "ablation": ["baseline", "no_pe", "no_dropout"]}
    assert sweep["cells"][0]["run"] == sweep["cells"][2]["run"] != sweep["cells"][1]["run"]  # grammar has no dropout
    assert "scripts/aggregate.py" in done.stdout and "test BLEU" in done.stdout


@pytest.mark.parametrize("key", ["init_from", "distill.teacher", "data.target_path", "data.source"])
def test_null_among_swept_texts_means_none(key):
    assert expand(Composer(), [prepare(f"{key}=null,数据,007")]).values[key] == [None, "数据", "007"]


@pytest.mark.slow
def test_a_run_alone_equals_the_same_run_in_a_sweep(swept, here):
    alone = attnlab.train([*TINY, "model.heads=2", "model.pe=none"])
    inside = swept[0] / "outputs" / "runs" / alone.id
    assert record(alone)["files"]["model.safetensors"] == record(inside)["files"]["model.safetensors"]


@pytest.mark.slow
def test_repeating_a_finished_sweep_imports_no_torch(swept):
    folder, before = swept[0], records(swept[0] / "outputs")
    again = shlex.split(sweep_records(folder)[0]["command"])[2:]
    done = command(*again, cwd=folder, program=[sys.executable, "-X", "importtime", MAIN[1]])
    assert done.returncode == 0 and "2 finished" in done.stdout and records(folder / "outputs") == before
    assert " attnlab.launch.sweep\n" in done.stderr and " torch\n" not in done.stderr


def test_a_dry_run_lists_the_plan(swept, capsys):
    assert run("train", ["-m", *TINY, "model.heads=2,1", "dry_run=true", f"output_dir={swept[0] / 'outputs'}"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["finished", "new"]
    assert len(records(swept[0] / "outputs")) == 2 and len(sweep_records(swept[0])) == 1


@pytest.mark.slow
def test_the_aggregator_reads_what_a_sweep_writes(swept, here):
    assert run("aggregate", [str(swept[0] / "outputs"), "--no-plots"]) == 0
    (table,) = here.glob("results/*ablation*/table.csv")
    assert "no_pe" in table.read_text(encoding="utf-8-sig")


@pytest.mark.slow
def test_more_seeds_or_values_extend_the_same_record(here):
    plan_only("model.pe=sin,rel", "seed=0,1,2")
    plan_only("model.pe=none", "seed=range(4)", "threads=1")
    plan_only("model.pe=sin,rel", "model.layers=1")
    extended, other = sweep_records(here)[::-1] if sweep_records(here)[0]["fixed"] else sweep_records(here)
    assert extended["axes"] == {"model.pe": ["sin", "rel", "none"]} and len(extended["cells"]) == 10
    assert (extended["seeds"], extended["first_seeds"]) == ([0, 1, 2, 3], [0, 1, 2])
    assert other["fixed"] == {"model.layers": 1}


@pytest.mark.slow
def test_a_study_is_narrowed_and_moved_by_typed_keys(here):
    plan_only("study=table3", "data=grammar", "variant=base,E_learned")
    (sweep,) = sweep_records(here)
    assert sweep["axes"] == {"variant": ["base", "E_learned"]} and sweep["seeds"] == [0, 1, 2]
    assert sweep["published"] is None


def test_published_figures_belong_to_one_direction_of_translation(here):
    folder = here / "corpora" / "multi30k_en_de"
    folder.mkdir(parents=True)
    for split, language in product(("train", "validation", "test"), ("en", "de")):
        (folder / f"{split}.{language}").write_text("".join(f"{split} {language} {i}\n" for i in range(20)))
    for direction in ([], ["data.source=de", "data.target=en"]):
        plan_only("study=best_multi30k", "data.root=corpora", *direction)
    assert {"data.source" in each["fixed"]: bool(each["published"]) for each in sweep_records(here)} == {
        False: True,
        True: False,
    }


@pytest.mark.slow
def test_the_variant_called_baseline_is_the_baseline_in_any_order(here):
    plan_only("study=assignment", "data=grammar", "variant=no_pe,baseline", "seed=0")
    assert sweep_records(here)[0]["baseline"] == {"variant": "baseline"}


@pytest.mark.slow
def test_a_sweep_is_named_after_its_typed_keys_and_a_released_name_is_kept(here):
    typed = ["study=assignment", "data=grammar", "variant=baseline,no_pe", "train.max_steps=20", "optimizer.lr=1e-5"]
    plan_only(*typed, "seed=0")
    (sweep,) = sweep_records(here)
    assert sweep["name"] == "assignment-grammar-max_steps=20-lr=1e-05"

    released = sweep.pop("short_name")
    assert released == "assignment-grammar-e736"
    folder = (here / "outputs" / "sweeps" / sweep["name"]).rename(here / "outputs" / "sweeps" / released)
    (folder / "sweep.json").write_text(json.dumps(sweep | {"name": released}), encoding="utf-8")
    plan_only(*typed, "seed=1")
    assert [(each["name"], each["seeds"]) for each in sweep_records(here)] == [(released, [0, 1])]


@pytest.mark.slow
def test_long_names_are_shortened_and_stay_apart(here):
    for width in (32, 64):
        plan_only("model.pe=sin,none", *TINY, f"model.d_ff={width}")
    plan_only("model.attention_dropout=0,0.1", "model.dropout=0,0.1", *TINY)
    plan_only("model.attention_dropout=0,0.1", "model.dropout=0,0.1", *TINY, "seed=1")
    stems = [sweep["name"][: -len("-f642")] for sweep in sweep_records(here)]
    assert stems == ["model.attention_dropout", "model.pe", "model.pe"]


def test_a_stored_sweep_with_a_long_name_is_found_by_its_command(here):
    shutil.copytree(ROOT / "tests/fixtures/format_1_auto/sweeps", "outputs/sweeps")
    (before,) = sweep_records(here)
    plan_only(*(argument for argument in before["overrides"] if not argument.startswith("output_dir=")))
    (after,) = sweep_records(here)
    assert after["name"] == before["name"] and len(after["cells"]) > len(before["cells"])


@pytest.mark.slow
def test_a_chosen_name_stays_with_its_sweep(here):
    def axes():
        return {sweep["name"]: sweep["axes"]["model.pe"] for sweep in sweep_records(here)}

    plan_only("model.pe=sin,rel")
    plan_only("model.pe=sin,rel", "sweep.name=cache")
    plan_only("model.pe=sin,none", prepare("sweep.name=007"))
    assert axes() == {"cache": ["sin", "rel"], "007": ["sin", "none"]}
    assert [sweep.name for sweep in collect(["outputs"]).sweeps] == ["007", "cache"]

    assert run("runs", ["rename", "cache", "new"]) == 0
    plan_only("model.pe=sin,rel", "seed=1")
    assert axes() == {"new": ["sin", "rel"], "007": ["sin", "none"]} and sweep_records(here)[1]["seeds"] == [0, 1]
    assert [word for word in sweep_records(here)[1]["command"].split() if "name" in word] == ["sweep.name=new"]

    for name, cause in [("new", "taken"), ("NEW", "taken"), ("../out", "cannot be a name")]:
        with pytest.raises(attnlab.UserError, match=cause):
            run_sweep(Composer(), ["model.heads=1,2", f"sweep.name={name}", "dry_run=true"], lambda jobs: {})


def test_a_study_records_its_metric(here):
    plan_only("study=length", "data=pydoc", "model.pe=sin", "seed=0")
    assert sweep_records(here)[0]["metric"] == "loss_at_512"


@pytest.mark.slow
def test_a_glob_sweeps_every_ablation(here):
    plan_only("ablation=glob(*)")
    files = [path.stem for path in (ROOT / "conf" / "ablation").glob("*.yaml")]
    assert sorted(sweep_records(here)[0]["axes"]["ablation"]) == sorted(files)


@pytest.mark.slow
def test_workers_respect_cores_memory_and_gpu_leases(here, monkeypatch):
    monkeypatch.setattr(pool, "usable_cores", lambda: 6)
    monkeypatch.setattr(pool, "free_memory", lambda: 1e12)
    monkeypatch.setattr(pool, "gpus", lambda _: [True, True])

    def slots(*overrides, workers=None, runs_per_gpu=1):
        job = Planner(remote_device="cuda").plan(Composer().compose(list(overrides)))
        return pool.plan_slots([job] * 20, workers, runs_per_gpu)

    assert [len(slots("device=cpu", *more)) for more in ([], ["threads=2"])] == [6, 3]
    assert slots(runs_per_gpu=2) == ["cuda:0", "cuda:1"] * 2
    monkeypatch.setattr(pool, "free_memory", lambda: 1.3e9)
    assert (len(slots("device=cpu")), len(slots("device=cpu", workers=5))) == (2, 5)
    monkeypatch.setattr(resources, "CGROUP", here)
    (here / "cpu.max").write_text("150000 100000\n", encoding="ascii")
    (here / "memory.max").write_text("1000000\n", encoding="ascii")
    assert (resources.usable_cores(), resources.total_memory()) == (1, 1_000_000)


@pytest.mark.slow
def test_workers_can_be_spawned_where_there_is_no_fork(here, monkeypatch):
    monkeypatch.setattr("attnlab.workers.server.CAN_FORK", False)
    monkeypatch.setenv("PYTHONPATH", "")
    assert run("train", ["-m", *TINY]) == 0
    assert [each["status"] for each in records("outputs")] == ["finished"]


@pytest.mark.slow
def test_hydras_basic_launcher_runs_every_job_despite_a_failure(here, capsys, monkeypatch):
    from attnlab.training.trainer import Trainer

    step = Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda self: step(self) if self.config.seed else 1 / 0)
    assert run("train", ["-m", *TINY, "seed=0,1", "hydra/launcher=basic"]) == 1
    assert [each["status"] for each in records("outputs")] == ["failed", "finished"]
    assert "ZeroDivisionError" in (printed := capsys.readouterr().out) and "train.log" in printed


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="submitit needs POSIX signals")
def test_submitit_fills_the_same_folders(here):
    pytest.importorskip("submitit")
    done = command("-m", *TINY, "hydra/launcher=submitit_local", cwd=here)
    assert done.returncode == 0, done.stderr
    assert [each["status"] for each in records("outputs")] == ["finished"]


def test_another_sweeper_gets_each_runs_objective(swept):
    from types import SimpleNamespace

    from attnlab.launch.hydra_bridge import launch_for_search

    overrides = [*TINY, "model.heads=2", f"output_dir='{swept[0] / 'outputs'}'"]
    (result,) = launch_for_search(SimpleNamespace(config_loader=Composer().loader), [overrides])
    assert result.return_value == record(result.working_dir)["metrics"]["validation"]["bleu"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named for Linux")
def test_two_processes_equal_one_and_resume_its_state(here, monkeypatch):
    from attnlab.training.trainer import Trainer

    arguments = [*TINY, "optimizer=sgd", "train.batch_size=199", "train.accumulate=2", "train.checkpoint_every=2"]
    alone = attnlab.train([*arguments, "output_dir=alone"])  # the second batch of each step has one example
    step = Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda self: step(self) if self.state.step < 2 else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        attnlab.train(arguments)
    done = torchrun(*arguments, cwd=here)
    assert done.returncode == 0 and done.stderr.count("Resuming after step 2") == 1, done.stderr
    (folder,) = (here / "outputs" / "runs").iterdir()
    assert record(folder)["environment"]["processes"] == 2
    assert_close(history(folder), history(alone), rtol=1e-4, atol=1e-5)
    assert_close(*(load_file(each / "model.safetensors") for each in (folder, alone.folder)))
