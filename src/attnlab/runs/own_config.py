"""The user's own config files. A run keeps a copy, but its id depends only on the settings that they give."""

from functools import cache

from attnlab.config.compose import CONF
from attnlab.runs.code import git

FOLDER = "conf"  # within a run's code/


def own_texts(texts: dict[str, str]) -> dict[str, str]:
    return {name: text for name, text in texts.items() if is_own(name)}


def is_own(name: str) -> bool:
    """Whether a fresh copy of attnlab lacks this file. In a checkout, the user's files lie among attnlab's."""
    return name not in _committed() if _committed() else not (CONF / name).is_file()


@cache
def _committed() -> set[str]:
    return set((git("-C", str(CONF), "ls-tree", "-r", "-z", "--name-only", "HEAD") or "").split("\0")) - {""}
