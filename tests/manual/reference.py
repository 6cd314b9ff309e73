"""Rewrites the tables of keys in docs/configuration.md from the dataclasses: python tests/manual/reference.py"""

import sys
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs" / "configuration.md"
START = "\n### model\n"


def tables():
    from attnlab.config.build import show
    from attnlab.config.schema import RunConfig
    from attnlab.config.setting import settings

    lines = []
    for section, group in groupby(settings(RunConfig()), lambda each: each.key.rpartition(".")[0]):
        lines += ["", f"### {section or 'Top level'}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        for each in group:
            rule = each.rule
            meaning = rule.help
            if rule.choices:
                meaning += ". One of " + ", ".join(f"`{name}`" for name in rule.choices)
            if rule.when and "=" in rule.when.text:  # the other conditions are plain from the meaning
                meaning += f". For {rule.when.text}"
            lines.append(f"| `{each.key}` | `{show(each.default)}` | {meaning} |")
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT / "src"))
    PAGE.write_bytes((PAGE.read_text(encoding="utf-8").partition(START)[0] + tables()).encode())
