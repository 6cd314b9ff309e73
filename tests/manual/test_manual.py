"""What the manual says is so."""

import inspect
import re
import runpy
import shlex
import shutil
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest
import torch

import attnlab
from attnlab import registry
from attnlab.cli import COMMANDS, run
from attnlab.config.overrides import prepare
from attnlab.model.attention import attention
from attnlab.model.context import Context
from attnlab.runs.composer import Composer
from attnlab.sweeps.grid import arguments_of, expand
from tiny import ROOT, TINY, command, model_config, records

PAGES = [*ROOT.glob("README*.md"), *sorted((ROOT / "docs").glob("*.md")), ROOT / "results/published/README.md"]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(text, language):
    return [code for kind, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S) if kind == language]


def commands(text):
    """(command, arguments) for each line that starts one of attnlab's commands."""
    pattern = r"^python (?:src|scripts)/(main|aggregate|runs|report|handin|predict|evaluate|chat|data|doctor)\.py(.*)"
    found = re.findall(pattern, "".join(blocks(text, "")), re.M)
    return [(name.replace("main", "train"), shlex.split(rest, comments=True)) for name, rest in found]


def save_plugins(text):
    """Each Python block of the page, under the name in its first line."""
    for code in blocks(text, "python"):
        Path(re.match(r"# (\w+\.py)\n", code)[1]).write_text(code, encoding="utf-8")


def follow(name, capsys):
    """Runs the page's commands in order, with tiny models and one seed, and returns what they printed."""
    save_plugins(page(name))
    for program, arguments in commands(page(name)):
        if program == "doctor":  # its result depends on the machine
            continue
        if program == "train":
            keys = {each.partition("=")[0] for each in TINY} | {"seed", "sweep.tune", "model.size"}
            arguments = [each for each in arguments if each.partition("=")[0] not in keys] + [*TINY, "seed=0"]
            arguments = [each.replace("data=novels", "data=pydoc") for each in arguments]  # which needs no download
            if "sweep.ladder=train.max_steps" in arguments:
                arguments[arguments.index("train.max_steps=6")] = "train.max_steps=32"
            arguments += ["hydra/launcher=basic"] * ("-m" in arguments)
        assert run(program, arguments + ["--no-plots"] * (program == "aggregate")) == 0, capsys.readouterr()
    return capsys.readouterr().out


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def promised(heading):
    """From one table of stability.md: for each row's name, the names in its last column."""
    table = page("stability").partition(f"| {heading} |")[2].partition("\n\n")[0]
    return {name: quoted(last) for name, last in re.findall(r"^\| `(\w+)` .*?([^|]*)\|$", table, re.M)}


@pytest.fixture
def checkout(here):
    for name in ("src", "conf", "scripts"):
        shutil.copytree(ROOT / name, here / name)
    return here


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert text.count(old) == 1
    path.write_text(text.replace(old, new), encoding="utf-8")


def test_the_reference_is_true_of_every_key_that_it_lists():
    """A new part or key fails nothing here. `python tests/manual/reference.py` adds it to the page."""
    tables = runpy.run_path(str(Path(__file__).with_name("reference.py")))["tables"]()
    row = re.compile(r"^\| `([\w.]+)` \| (`.*?` \| [^|]*?)(?:\. (?:One of|For) [^|]*)? \|", re.M)
    listed, now = (dict(row.findall(each)) for each in (page("configuration").partition("## Keys")[2], tables))
    assert len(listed) > 90 and listed.items() <= now.items(), "run: python tests/manual/reference.py"


@pytest.mark.slow
def test_every_choice_that_the_manual_names_exists():
    for group, name in re.findall(
        r"`(model|data|optimizer|ablation|study)=(\w+)`", "".join(each.read_text("utf-8") for each in PAGES)
    ):
        assert name.isupper() or name in Composer().loader.get_group_options(group), f"there is no {group}={name}"


def test_the_stable_commands_are_all_commands_with_all_their_options(capsys):
    listed = promised("Command")
    assert listed.keys() == COMMANDS.keys()
    for name in listed.keys() - {"train"}:  # Hydra reads its options, and tests/config has them
        with pytest.raises(SystemExit):
            run(name, ["--help"])
        entries = re.findall(r"^  (-.*?)(?:  |$)", capsys.readouterr().out, re.M)
        assert set(re.findall(r"--[\w-]+", " ".join(entries))) == {"--help", *listed[name]}, name


def test_the_stable_python_names_are_all_that_attnlab_offers():
    functions, classes = promised("Function"), promised("Class")
    assert sorted(functions | classes) == sorted(attnlab.__all__)
    for name, parameters in functions.items():
        assert list(inspect.signature(getattr(attnlab, name)).parameters) == parameters
    keys, context = (
        quoted(re.search(rf"{start}(.*?)\.\s", page("stability"), re.S)[1])
        for start in ("parts for the keys", "of a sublayer has")
    )
    assert set(keys) == registry.KEYS.keys()
    for owner, members in [(Context, context), *((getattr(attnlab, name), each) for name, each in classes.items())]:
        assigned = re.findall(r"self\.(\w+)", inspect.getsource(owner))
        assert set(members) <= {*dir(owner), *assigned, *inspect.get_annotations(owner)}, owner


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.slow
def test_every_command_in_the_manual_is_valid(here):
    found = [each for path in PAGES for each in commands(path.read_text(encoding="utf-8"))]
    assert len(found) > 30
    composer = Composer()
    for name, arguments in found:
        # Those that need an earlier step of their page are run by the tests below, or in tests/training.
        if name == "train" and not re.search("plugins=|init_from|teacher|optuna", " ".join(arguments)):
            typed = [prepare(each) for each in arguments if not each.startswith(("-m", "hydra"))]
            for cell in list(expand(composer, typed).cells())[:2]:
                composer.compose(arguments_of({key: [value] for key, value in cell.items()}))
        elif name not in ("train", "data", "chat"):
            import_module(f"attnlab.cli.{name}").parser().parse_intermixed_args(arguments)


def test_the_worked_example():
    rows = re.findall(r"^\| (\w[\w ]*) \|(.*)\|$", page("mathematics").split("## ")[2], re.M)
    said = {
        name: torch.tensor([[float(number) for number in cell.split(",")] for cell in cells.split("|")])
        for name, cells in rows
    }
    q, k, v = (said[name] for name in ("Query", "Key", "Value"))
    visible = torch.ones(3, 3, dtype=torch.bool).tril()
    output, weights = attention(q, k, v, 4**-0.5, visible)
    masked = (q @ k.T / 2).masked_fill(~visible, -torch.inf)
    steps = [q @ k.T, q @ k.T / 2, masked, masked.exp(), masked.exp().sum(1, keepdim=True), weights, output]
    torch.testing.assert_close(list(said.values())[3:], steps, atol=5e-4, rtol=0)


@pytest.mark.slow
def test_the_tutorial(here, capsys):
    printed = follow("tutorial", capsys)
    assert "Scores on grammar" in printed and "Run folder: " in printed
    trained = Counter((each["data"]["name"], each["config"]["model"]["pe"]) for each in records("outputs"))
    assert trained == {("grammar", "none"): 1, ("grammar", "sin"): 1, ("pydoc", "log"): 4, ("pydoc", "sin"): 4}
    assert "speed-up" in printed
    assert Path("maps.png").exists() and Path("results/index.html").exists()
    assert list(Path("outputs").glob("runs/*/curves.png"))


def test_both_readmes_show_the_same_idea_with_the_same_output():
    english, chinese = ((ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "README.zh.md"))
    assert len({re.sub("#.*", "", *blocks(each, "python")) for each in (english, chinese)}) == 1
    assert commands(english) == commands(chinese) and blocks(english, "text") == blocks(chinese, "text")


@pytest.mark.slow
def test_the_idea_in_the_readme_trains(here):
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    save_plugins(text)
    (idea,) = (arguments for _, arguments in commands(text) if "plugins=mine.py" in arguments)
    one_run = [each.replace("=sin,", "=") for each in idea if not each.startswith(("sweep", "model.size"))]
    assert run("train", [*one_run, *TINY]) == 0
    assert [each["status"] for each in records("outputs")] == ["finished"]


def test_the_manual_is_short():
    assert sum(len(path.read_text(encoding="utf-8").split()) for path in (ROOT / "docs").glob("*.md")) < 32_000


@pytest.mark.slow
def test_your_own_idea(here, capsys):
    follow("own-idea", capsys)
    assert len({each["metrics"]["test"]["loss"] for each in records("outputs")}) == len(records("outputs")) == 5
    tables = [path.read_text(encoding="utf-8-sig") for path in Path("results").glob("model.pe*/table.csv")]
    assert sorted("test_length_error_mean" in each for each in tables) == [False, True]


def test_the_chinese_course_has_the_commands_of_the_english_one():
    english, chinese = (re.sub(r'"[^"]*"', "", "".join(blocks(page(name), ""))) for name in ("course", "course.zh"))
    assert english == chinese.replace(" --lang zh", "")
    assert blocks(page("course"), "python") == blocks(page("course.zh"), "python")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs Git")
def test_the_course_project(checkout, corpora):
    """From its step 1, with shorter training. Then the hand-in's own commands plan the same runs in a fresh clone."""

    def do(line, cwd=checkout, allowed=(0,)):
        program, *arguments = shlex.split(line, comments=True)
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        done = command(*arguments, cwd=cwd, program=[sys.executable] if program == "python" else [program, *identity])
        assert done.returncode in allowed, done.stdout + done.stderr
        return done.stdout

    for name in (".gitignore", ".gitattributes"):
        shutil.copy(ROOT / name, checkout)
    for line in ("git init", "git add .", "git commit -m Start"):
        do(line)
    edit_the_source = re.sub(r"(?s)### Write a plugin.*?(?=## 4)", "", page("course").partition("## 1.")[2])
    for line in "".join(blocks(edit_the_source, "")).splitlines():
        if line.startswith("git commit -am"):
            old_and_new = re.findall(r"`(weights = .*?)`", page("course"))
            edit(checkout / "src/attnlab/model/attention.py", *old_and_new)
        if "main.py" in line:
            line += " " + " ".join([*TINY, "data.vocab_size=300", "decode.max_new_tokens=4"])
            line += " variant=baseline,no_pe" * (" study=assignment tag=" in line)
            line += " seed=0" + " dry_run=true" * ("assignment_extended" in line)
        line += " --no-plots" * ("aggregate.py" in line) + " --no-pdf" * ("report.py" in line)
        do(line, allowed=(0,) if shutil.which("xelatex") or "handin.py" not in line else (1,))
    assert [each["status"] for each in records("outputs")] == ["finished"] * 3
    assert "+    weights = (2 * scores)" in "".join(map(Path.read_text, Path("handin/report").glob("*/listing-*.txt")))

    do("git clone . clone")
    shutil.copytree("clone/handin/data", "clone/data")
    readme, planned = Path("clone/handin/README.md").read_text(encoding="utf-8"), set()
    for line in re.findall(r"(?m)^    ((?:git|python src/main.py) .*)", readme):
        planned.update(do(line + " dry_run=true data.root=data" * ("main.py" in line), cwd="clone").split())
    assert {Path(word).name for word in planned if "multi30k-" in word} == {each["id"] for each in records("outputs")}


def test_the_course_plugin_doubles_the_scores(here):
    save_plugins(page("course"))
    sharp = runpy.run_path("sharp.py")["Sharp"](model_config(d_model=16, heads=4), causal=False)
    q, k, v = torch.randn(3, 1, 4, 5, 4)
    torch.testing.assert_close(sharp.attend(q, k, v, None), (2 * q @ k.mT / 4**0.5).softmax(dim=-1) @ v)


@pytest.mark.slow
def test_using_a_model(here, capsys):
    (program,) = blocks(page("using"), "python")
    exec(program.replace('"seed=1"]', f'"seed=1", *{TINY}]'), {})
    Path("sentences.txt").write_text("The dog sleeps.\n", encoding="utf-8")
    Path("mine.csv").write_text("en,de\nThe dog sleeps.,Der Hund schläft.\n", encoding="utf-8")
    for name, arguments in commands(page("using")):
        assert run(name, arguments) == 0, capsys.readouterr().err
    assert {path.name for path in here.glob("*.png")} == {"maps.png", "maps-encoder.png", "maps-decoder.png"}
