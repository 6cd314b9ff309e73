#!/usr/bin/env bash
# Sets up .venv, then runs the linter, the type checker and the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
install requirements-dev.txt

cd "$root"
"$python" -m ruff check .
"$python" -m ruff format --check .
"$python" -m mypy
unset PYTHONDONTWRITEBYTECODE # many tests start Python anew, and each would compile attnlab again
# A process a core, with one thread each: threads collapse when they share cores.
OMP_NUM_THREADS=1 "$python" -m pytest --numprocesses=logical --maxprocesses=4 --dist=worksteal "$@"
