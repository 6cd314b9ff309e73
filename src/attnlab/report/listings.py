"""Listings of the code that the runs used: the model's definitions, and the user's plugins and edits."""

import ast
import difflib
import logging
import textwrap
from collections import Counter
from dataclasses import dataclass
from typing import Any

from attnlab import registry
from attnlab.config.model import FEED_FORWARD
from attnlab.report.versions import Version, stored_text
from attnlab.runs.stored_run import StoredRun
from attnlab.source.snapshot import PACKAGE

log = logging.getLogger(__name__)

HOOKS = ("embed", "rotate", "bias", "sees", "attend")
MOST_PARTS = 3  # position schemes, kinds of attention, further sublayers and switches in the main text
MODELS = {"enc_dec": "EncoderDecoder", "decoder": "Decoder", "encoder": "Encoder", "lstm": "RecurrentLanguageModel"}
FORMERLY = {"LinearAttention": [("model/variants.py", "Linear")]}  # in the first release


@dataclass(frozen=True)
class Listing:
    kind: str  # `definition`, `plugin`, `patch` (against a commit) or `difference` (from the first version)
    name: str  # of the definition, the plugin's file or the version
    source: str
    origin: str = ""  # the definition's file, or a run that keeps the plugin
    in_appendix: bool = False

    @property
    def lines(self) -> int:
        return self.source.count("\n")


def wanted(used: dict[str, list[Any]]) -> dict[str, bool]:
    """The definitions behind the variants that the runs used, and whether each can wait for the appendix."""
    architectures = used["model.architecture"]
    names: dict[str, bool] = {}
    if used["model.pe"]:
        names |= {"attention": False, "visible": False, "MultiHead": False, "SelfAttention": False}
        names |= {"CrossAttention": False} if "enc_dec" in architectures else {}
        names |= {"FeedForward": False} if used["model.d_ff"] else {}
        names |= {"Residual": False, "Layer": False, "Stack": False}
    names |= {MODELS[name]: name == "lstm" and bool(used["model.pe"]) for name in architectures if name in MODELS}
    names |= {"angles": True} if {"sin", "rope"} & set(used["model.pe"]) else {}
    parts = [
        part.description.name
        for key in ("model.pe", "model.attention")
        for name, part in registry.parts(key).items()
        if name in used[key] and part.is_builtin and any(map(part.overrides, HOOKS))
    ]
    added = set("+".join(used["model.sublayers"]).split("+")) - {"attention", FEED_FORWARD}
    sublayers = registry.parts("model.sublayers").items()
    parts += [part.description.name for name, part in sublayers if name in added and part.is_builtin]
    parts += [
        part.description.name for name, part in registry.parts("model.switch").items() if any(used[f"model.{name}"])
    ]
    return names | {name: at >= MOST_PARTS for at, name in enumerate(parts)}


def definitions(version: Version, names: dict[str, bool]) -> tuple[list[Listing], list[str]]:
    """Those that were found, and the names of the others. A definition may have been in any file of the model."""
    files = [file for file in version.files if file.startswith(("model/", "parts/"))]
    found = {}
    for name, in_appendix in names.items():
        for file, then in [*((file, name) for file in files), *FORMERLY.get(name, [])]:
            if source := _definition(version.text(file), then):
                found[name] = Listing("definition", then, source, file, in_appendix)
                break
    if missing := [name for name in names if name not in found]:
        log.warning(
            f"The report has no listing of {', '.join(missing)}. The runs' code had no such definition, or it is "
            "neither the current code nor in the Git history. Make the report in the checkout that made the runs."
        )
    return list(found.values()), missing


def plugins(runs: list[StoredRun]) -> list[Listing]:
    """Each version of the user's plugins, from the copies that the runs keep."""
    found: dict[tuple[str, str], Listing] = {}
    for run in runs:
        for name, fingerprint in (run.record["code"].get("plugins") or {}).items():
            if (name, fingerprint) not in found and (text := stored_text(run, name)):
                found[name, fingerprint] = Listing("plugin", name, text.removesuffix("\n") + "\n", run.id)
    return list(found.values())


def edits(versions: list[Version]) -> list[Listing]:
    """The edits to attnlab's source: between versions where that can be seen, else as the runs stored them."""
    found = []
    for version in versions:
        if difference := _difference(versions[0], version):
            found.append(Listing("difference", version.name, difference))
        elif version.edits:
            found.append(Listing("patch", version.name, version.edits))
    return found


def attention_forms(runs: list[StoredRun]) -> Counter[str]:
    """How many Transformers were trained with the `fast` form of attention, the `textbook` one, or an `unknown` one."""
    forms = ((run.record.get("kernels") or {}).get("attention") for run in runs if run.uses("model.heads"))
    return Counter(form or "unknown" for form in forms)


def tree() -> str:
    lines = ["src/attnlab/"]
    for package in sorted(path.parent for path in PACKAGE.glob("*/__init__.py")):
        inside = [*package.glob("[!_.]*.py"), *(path.parent for path in package.glob("*/__init__.py"))]
        modules = " ".join(sorted(path.name + "/" * path.is_dir() for path in inside))
        lines += textwrap.wrap(modules, 96, initial_indent=f"  {package.name + '/':11}", subsequent_indent=" " * 13)
    return "\n".join(lines)


def _definition(source: str | None, name: str) -> str:
    """The source of a function, a class or a method. Empty if there is none."""
    nodes = ast.walk(ast.parse(source)) if source and name in source else ()
    named = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name)
    if not source or not (node := next(named, None)):
        return ""
    first = min(each.lineno for each in [node, *node.decorator_list])
    return textwrap.dedent("\n".join(source.split("\n")[first - 1 : node.end_lineno])) + "\n"


def _difference(first: Version, later: Version) -> str:
    """Empty unless every file that differs is at hand in both versions. The model's files come first."""
    lines: list[str] = []
    for file in sorted(later.differing_files(first), key=lambda file: not file.startswith("model/")):
        before, after = (each.text(file) if file in each.files else "" for each in (first, later))
        if before is None or after is None:
            return ""
        lines += difflib.unified_diff(before.splitlines(), after.splitlines(), file, file, lineterm="")
    return "".join(f"{line}\n" for line in lines)
