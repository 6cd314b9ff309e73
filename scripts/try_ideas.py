"""Try ideas against a baseline, and keep those that attnlab calls better. docs/scripts.md explains the loop.

python scripts/try_ideas.py FOLDER model.pe=sin,mine data=pydoc train.max_steps=200
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
IN_CLONE = (SOURCE / "attnlab").is_dir()
TRAIN = [sys.executable, str(SOURCE / "main.py")] if IN_CLONE else [sys.executable, "-m", "attnlab", "train"]
KEPT = Path("kept")


def propose(folder: Path) -> Iterator[Path]:
    """Each idea is a plugin. An agent would write the next one here."""
    yield from sorted(folder.glob("*.py"))


def judge(idea: Path, settings: list[str]) -> str:
    """The verdict on the sweep's last row, or what went wrong."""
    arguments = ["-m", *settings, f"plugins={idea}", f"tag={idea.stem}", "seed=auto", "--json"]
    done = subprocess.run([*TRAIN, *arguments], stdout=subprocess.PIPE, check=False)
    answer = json.loads(done.stdout)
    if "error" in answer:
        causes = [run["error"] for run in answer.get("runs", []) if run["error"]]
        return " ".join(["error:", answer["error"], *answer["warnings"], *causes[:1]])
    return answer["comparisons"][0]["rows"][-1]["verdict"]


if __name__ == "__main__":
    if len(sys.argv) < 3 or not Path(sys.argv[1]).is_dir():
        sys.exit(__doc__)
    for idea in propose(Path(sys.argv[1])):
        verdict = judge(idea, sys.argv[2:])
        print(f"{idea.name}: {verdict}", flush=True)
        if verdict == "better":
            KEPT.mkdir(exist_ok=True)
            shutil.copy(idea, KEPT)
