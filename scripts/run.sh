#!/usr/bin/env bash
# Sets up .venv, runs the default sweep (or src/main.py with the given arguments), and aggregates.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
install requirements.txt

if [ $# -eq 0 ]; then
    set -- -m model.pe=sin,rel,none seed=0,1,2
fi
"$python" "$root/src/main.py" "$@"

outputs=outputs
for argument in "$@"; do
    case "$argument" in
        -h | --help | -c | --cfg | dry_run=[Tt]rue) exit 0 ;;
        output_dir=*) outputs="${argument#output_dir=}" ;;
    esac
done
"$python" "$root/scripts/aggregate.py" "$outputs"
echo "To use the commands yourself: source \"$(dirname "$python")/activate\""
