"""Listings of the code that the runs used: the model's definitions, and the user's plugins and edits."""

import ast
import logging
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from attnlab import registry
from attnlab.analysis.records.sources import Version, source_difference, stored_text
from attnlab.config.model import FEED_FORWARD
from attnlab.runs.stored_run import StoredRun
from attnlab.source.reads import MISSING
from attnlab.source.snapshot import PACKAGE

log = logging.getLogger(__name__)

HOOKS = ("embed", "rotate", "bias", "sees", "attend")
MOST_PARTS = 3  # position schemes, kinds of attention, further sublayers and switches in the main text
# Beside a part's own class, what else a reader needs, and whether that can wait for the appendix.
COMPANIONS = {
    "model.architecture=enc_dec": {"EncoderDecoder": False},
    "model.architecture=decoder": {"Decoder": False},
    "model.architecture=encoder": {"Encoder": False},
    "model.architecture=lstm": {"RecurrentLanguageModel": True},
    "model.pe=sin": {"angles": True},
    "model.pe=rope": {"angles": True},
}
FORMERLY = {"LinearAttention": [("model/variants.py", "Linear")]}  # in the code of some format 1 runs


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
    names: dict[str, bool] = {}
    has_transformer = bool(used["model.pe"] or used["model.sublayers"])
    if used["model.attention"]:
        names |= dict.fromkeys(("attention", "visible", "MultiHead", "SelfAttention"), False)
    if has_transformer:
        if any(part.trait("has_source") for part in _builtin_parts(used, "model.architecture")):
            names["CrossAttention"] = False
        if used["model.activation"]:
            names["FeedForward"] = False
        if used["model.residual"]:  # a user's block has none of these two
            names |= dict.fromkeys(("Residual", "Layer"), False)
        names["Stack"] = False
    for key in ("model.architecture", "model.pe"):
        for value in used[key]:
            for name, can_wait in COMPANIONS.get(f"{key}={value}", {}).items():
                names[name] = can_wait and has_transformer  # else the main text would have no listing

    varying = _builtin_parts(used, "model.pe") + _builtin_parts(used, "model.attention")
    parts = [part for part in varying if any(map(part.overrides, HOOKS))]
    sublayers = _builtin_parts(used, "model.sublayers")
    parts += [part for part in sublayers if part.name != FEED_FORWARD and not part.trait("attends")]
    switches = [part for part in registry.parts("model.switch").values() if part.is_builtin]
    parts += [part for part in switches if any(used[f"model.{part.name}"])]
    return names | {part.description.name: at >= MOST_PARTS for at, part in enumerate(parts)}


def _builtin_parts(used: dict[str, list[Any]], key: str) -> list[registry.Part]:
    """In the order of the registry. A value may join several, as in `attention+ffn`."""
    names = "+".join(used[key]).split("+")
    return [part for name, part in registry.parts(key).items() if name in names and part.is_builtin]


def definitions(version: Version, names: dict[str, bool]) -> tuple[list[Listing], list[str]]:
    """Those that were found, and the names of the others. A definition may have been in any file of the model."""
    files = [file for file in version.files if file.startswith(("model/", "parts/"))]
    found = {}
    for name, in_appendix in names.items():
        for file, then in [*((file, name) for file in files), *FORMERLY.get(name, [])]:
            source = _definition(version.text(file), then)
            if source:
                found[name] = Listing("definition", then, source, file, in_appendix)
                break
    missing = [name for name in names if name not in found]
    if missing:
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
            text = None if (name, fingerprint) in found else stored_text(run, name)
            if text:
                found[name, fingerprint] = Listing("plugin", name, text.removesuffix("\n") + "\n", run.id)
    return list(found.values())


def files_of_plugins(runs: list[StoredRun]) -> list[str]:
    """The names of the files that the plugins read. A run does not keep these, and they may hold secrets."""
    reads = [found for run in runs for found in (run.record["code"].get("reads") or {}).values()]
    names = {name for found in reads for name, value in found.items() if name.startswith("file ") and value != MISSING}
    return sorted({PurePath(name.removeprefix("file ")).name for name in names})


def edits(versions: list[Version]) -> list[Listing]:
    """The edits to attnlab's source: between versions where that can be seen, else as the runs stored them."""
    found = []
    for version in versions:
        difference = source_difference(versions[0], version)
        if difference:
            found.append(Listing("difference", version.name, difference))
        elif version.edits:
            found.append(Listing("patch", version.name, version.edits))
    return found


def attention_forms(runs: list[StoredRun]) -> Counter[str]:
    """How many Transformers were trained with the `fast` form of attention, the `textbook` one, or an `unknown` one."""
    forms = ((run.record.get("kernels") or {}).get("attention") for run in runs if run.uses("model.attention"))
    return Counter(form or "unknown" for form in forms)


def tree() -> str:
    lines = ["src/attnlab/"]
    for package in sorted(path.parent for path in PACKAGE.glob("*/__init__.py")):
        inside = [*package.glob("[!_.]*.py"), *(path.parent for path in package.glob("*/__init__.py"))]
        modules = " ".join(sorted(f"{path.name}/" if path.is_dir() else path.name for path in inside))
        lines += textwrap.wrap(modules, 96, initial_indent=f"  {package.name + '/':11}", subsequent_indent=" " * 13)
    return "\n".join(lines)


def _definition(source: str | None, name: str) -> str:
    """The source of a function, a class or a method. Empty if there is none."""
    if not source or name not in source:
        return ""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            first = min(piece.lineno for piece in [node, *node.decorator_list])
            return textwrap.dedent("\n".join(source.split("\n")[first - 1 : node.end_lineno])) + "\n"
    return ""
