"""What the manual says is so."""

import inspect
import re
import runpy
import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest
import torch

import attnlab
from attnlab import registry
from attnlab.cli import COMMANDS, run
from attnlab.config.overrides import prepare
from attnlab.launch.grid import arguments_of, expand
from attnlab.model.attention import attention
from attnlab.model.context import Context
from attnlab.runs.composer import Composer
from tiny import ROOT, TINY, command, records

PAGES = [*ROOT.glob("README*.md"), *sorted((ROOT / "docs").glob("*.md")), ROOT / "results/published/README.md"]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(text, language):
    return [code for kind, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S) if kind == language]


def commands(text):
    """(command, arguments) for each line that starts one of attnlab's commands."""
    pattern = r"^python (?:src|scripts)/(main|aggregate|report|handin|predict|evaluate|chat|data)\.py(.*)"
    found = re.findall(pattern, "".join(blocks(text, "")), re.M)
    return [(name.replace("main", "train"), shlex.split(rest, comments=True)) for name, rest in found]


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
    row = re.compile(r"^\| `([\w.]+)` \| (`.*?` \| [^|]*?)(?:\. One of[^|]*)? \|", re.M)
    listed, now = (dict(row.findall(each)) for each in (page("configuration").partition("## Keys")[2], tables))
    assert len(listed) > 90 and listed.items() <= now.items(), "run: python tests/manual/reference.py"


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
    assert set(keys) == registry.KEYS.keys() - registry.BUILTIN_KEYS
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
def test_your_own_idea(here, capsys):
    (code,) = blocks(page("own-idea"), "python")
    Path("mine.py").write_text(code, encoding="utf-8")
    shutil.copy(ROOT / "examples" / "length_error.py", here)
    for name, arguments in commands(page("own-idea")):
        arguments += {"train": [*TINY, "seed=0", "hydra/launcher=basic"], "aggregate": ["--no-plots"]}.get(name, [])
        assert run(name, arguments) == 0, capsys.readouterr().err
    assert len({each["metrics"]["test"]["loss"] for each in records("outputs")}) == len(records("outputs")) == 3
    (table,) = Path("results").glob("model.pe*/table.csv")
    assert "test_length_error_mean" in table.read_text(encoding="utf-8-sig")


def test_the_chinese_course_has_the_commands_of_the_english_one():
    english, chinese = (re.sub(r'"[^"]*"', "", "".join(blocks(page(name), ""))) for name in ("course", "course.zh"))
    assert english == chinese.replace(" --lang zh", "")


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
    for line in "".join(blocks(page("course").partition("## 1.")[2], "")).splitlines():
        if line.startswith("git commit -am"):
            sharper = re.search(r"`(weights = .*?)`", page("course"))[1]
            edit(checkout / "src/attnlab/model/attention.py", "weights = scores.softmax(dim=-1)", sharper)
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


def test_using_a_model(here, capsys):
    (program,) = blocks(page("using"), "python")
    exec(program.replace('"seed=1"]', f'"seed=1", *{TINY}]'), {})
    Path("sentences.txt").write_text("The dog sleeps.\n", encoding="utf-8")
    Path("mine.csv").write_text("en,de\nThe dog sleeps.,Der Hund schläft.\n", encoding="utf-8")
    for name, arguments in commands(page("using")):
        assert run(name, arguments) == 0, capsys.readouterr().err
    assert {path.name for path in here.glob("*.png")} == {"maps.png", "maps-encoder.png", "maps-decoder.png"}
