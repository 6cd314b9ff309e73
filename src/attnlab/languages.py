"""English and Chinese. All translated text is in data files, and each phrase stands beside its translation.

A line that starts with `en| ` or `zh| ` is for that language alone. Any other line, such as an equation, is for both.
What remains for one language is a template, or TOML:

    en| "verdict.better" = "better"
    zh| "verdict.better" = "更优"
"""

import tomllib
from pathlib import Path
from typing import Any

LANGUAGES = ("en", "zh")


def read_text(path: Path, language: str) -> str:
    lines = []
    for line in path.read_text(encoding="utf-8").splitlines(keepends=True):
        mark, _, text = line.partition("| ")
        if mark == language:
            lines.append(text)
        elif mark not in LANGUAGES:
            lines.append(line)
    return "".join(lines)


def read_toml(path: Path, language: str) -> dict[str, Any]:
    return tomllib.loads(read_text(path, language))
