"""The name of a new sweep, which is also the name of its comparison and of its folder in the results."""

import re
from pathlib import PureWindowsPath
from typing import Any

from attnlab.config.build import show
from attnlab.files import digest
from attnlab.runs.identity import slug
from attnlab.sweeps.grid import Grid

LONGEST = 40
PATHS = ("data.path", "data.target_path", "init_from", "distill.teacher")
NAMED_BY_STEM = ("data", "sweep")


def readable_name(grid: Grid, fixed: dict[str, Any]) -> str:
    """Such as `assignment-iwslt-max_steps=200`. If the typed keys do not fit, a hash stands for them."""
    stem = _stem(grid, fixed)
    name = "-".join([stem, *(_setting(key, value) for key, value in fixed.items() if key not in NAMED_BY_STEM)])
    if len(name) <= LONGEST:
        return name
    ending = f"-{digest(fixed, 4)}"
    room = LONGEST - len(ending)
    if len(stem) > room:
        stem = re.sub(r"[-+][^-+]*$", "", stem[: room + 1])[:room]  # without a word that is cut in two
    return stem + ending


def short_name(grid: Grid, fixed: dict[str, Any]) -> str:
    """Such as `assignment-iwslt-f642`. It is the same on every machine, and early records of format 1 have no other."""
    return _stem(grid, fixed) + (f"-{digest(fixed, 4)}" if fixed.keys() - {"data"} else "")


def _stem(grid: Grid, fixed: dict[str, Any]) -> str:
    words = [grid.study_name or "+".join(grid.swept) or "seeds"]
    if "data" in fixed:
        words.append(str(fixed["data"]))
    kinds = {"auto": grid.is_auto, "tuned": grid.options.tune, "matched": grid.options.match}
    kinds["ladder"] = grid.options.ladder
    return "-".join(map(slug, [*words, *(word for word, applies in kinds.items() if applies)]))


def _setting(key: str, value: Any) -> str:
    text = PureWindowsPath(show(value)).name if key in PATHS else show(value)
    return f"{slug(key.rpartition('.')[2])}={'-'.join(slug(part) for part in text.split('-') if part)}"
