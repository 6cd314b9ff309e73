"""A report describes the model that was trained, also where a user's code or a `/` pattern defines it."""

import re
import shutil

import pytest

import attnlab
from attnlab.cli import run
from tiny import ROOT, TINY

pytestmark = pytest.mark.slow
ATTENTION, RESIDUAL, FFN = r"\label{eq:attention}", r"\label{eq:residual}", r"\operatorname{FFN}(x)="
FIGURE = r"(?s)\\begin\{tikzpicture\}.*?\\end\{tikzpicture\}"
# The keys and the example; then what the method and its figure must have, and what they must not have.
CASES = {
    "switch": (["model.value_embedding=true"], "value_embedding", [ATTENTION, r"value\_embedding=true"], []),
    "block": (["model.block=parallel"], "parallel", [ATTENTION, "attention + ffn", "block=parallel"], [RESIDUAL]),
    "stack": (["model.stack=looped"], "looped", [RESIDUAL, "stack=looped"], [r"$\times 2$"]),
    "sublayer": (["model.sublayers=delta+ffn"], "gated_delta", [RESIDUAL, r"\textbf{delta}"], [ATTENTION]),
    "model": (
        ["model=my_gpt"],
        "my_gpt",
        [r"\textbf{my\_gpt}", "blocks.qkv &"],
        [ATTENTION, FFN, "tikzpicture", "E_{x_t}"],
    ),
    "pattern": (
        ["model.attention=window/full", "model.pe=rope/none", "model.sublayers=conv+attention+ffn/attention+ffn"],
        None,
        ["beltagy2020", "su2021", r"\operatorname{Conv}", r"$\times 1$"],
        ["sec:own", r"\paragraph{rope/none"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_report_describes_what_was_trained(report, case):
    keys, example, present, absent = CASES[case]
    plugin = ROOT / "examples" / f"{example}.py"
    arguments = [*TINY, "model.layers=2", "data=copy", "model=decoder", *([f"plugins={plugin}"] if example else [])]
    trained = attnlab.train([*(word for word in arguments if word != "model=decoder" or case != "model"), *keys])
    for language in ("en", "zh"):
        files = report("--lang", language, "--out", f"report/{language}")
        files = {name.removeprefix(f"{language}/"): text for name, text in files.items() if name.startswith(language)}
        method = files["sections/method.tex"] + files["generated/architecture.tex"]
        assert [text for text in present if text not in method] == []
        assert [text for text in absent if text in method] == []
        everything = "".join(text for name, text in files.items() if name.endswith(".tex"))
        assert set(re.findall(r"\\(?:eq)?ref\{(.*?)\}", everything)) <= set(re.findall(r"\\label\{(.*?)\}", everything))
        assert not example or plugin.read_text(encoding="utf-8") in files.values()

    code = run(
        "predict", [str(trained.folder), "a b", "--attention=map.png", *([f"--plugins={plugin}"] if example else [])]
    )
    assert (code == 0) == (case not in ("sublayer", "model"))


@pytest.mark.parametrize("option", ["block", "stack"])
def test_a_format_1_option_is_not_taken_for_a_block_or_a_stack(report, outputs, option):
    shutil.copytree(ROOT / "tests" / "fixtures" / "format_1_plugin" / "runs", outputs.root / "runs", dirs_exist_ok=True)
    (path,) = outputs.root.glob("runs/*/run.json")
    (plain,) = re.findall(FIGURE, report()["generated/architecture.tex"])
    text = path.read_text(encoding="utf-8").replace('log_strength": 0.5', f'{option}": 3')
    path.write_text(text.replace("log_strength=0.5", f"{option}=3"), encoding="utf-8")
    assert re.findall(FIGURE, report()["generated/architecture.tex"]) == [plain]
