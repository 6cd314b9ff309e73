#!/usr/bin/env bash
# Sets up .venv, then runs the linter, the type checker and the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
install requirements-dev.txt --no-compile # the tests import few of the installed files, and compile those

cd "$root"
"$python" -m ruff check .
"$python" -m ruff format --check .
"$python" -m mypy & # it uses one core, so the tests start beside it
type_checker=$!
unset PYTHONDONTWRITEBYTECODE # many tests start Python anew, and each would compile the same files again
# One process more than cores, as many tests wait; one thread each, as threads collapse when they share cores.
processes=$("$python" -c 'import os; print(min(os.cpu_count() + 1, 4))')
OMP_NUM_THREADS=1 "$python" -m pytest --numprocesses="$processes" --dist=worksteal "$@"
wait "$type_checker" || {
    echo "mypy found errors. Its report is above the tests." >&2
    exit 1
}
