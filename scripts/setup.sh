# Sourced by run.sh and test.sh. `install FILE` makes .venv if needed, installs a requirements file once, and sets $python.
# Further arguments go to pip.

root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"

find_python() {
    for candidate in ${PYTHON:+"$PYTHON"} python3 python python3.13 python3.12 python3.11 python3.14; do
        if "$candidate" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "attnlab and its PyTorch need Python 3.11 to 3.14. Install one, or name it: PYTHON=/path/to/python bash $0" >&2
    return 1
}

install() {
    local bin=bin base stamp="$root/.venv/$1.installed" wanted
    case "$OSTYPE" in msys* | cygwin*) bin=Scripts ;; esac
    python="$root/.venv/$bin/python"
    wanted="$(cat "$root/requirements.txt" "$root/$1" | cksum)"
    if [ -x "$python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    if ! "$python" -m pip --version >/dev/null 2>&1; then
        base="$(find_python)"
        "$base" "$root/src/attnlab/cli/platforms.py"
        "$base" -m venv "$root/.venv"
    fi
    "$python" "$root/src/attnlab/cli/platforms.py" # pip would only say that it finds no torch
    echo "Installing $1 into .venv. This happens once and takes a few minutes." >&2
    # torch first, so that no other package picks its version.
    "$python" -m pip install --quiet --disable-pip-version-check "${@:2}" "$(grep '^torch==' "$root/requirements.txt")"
    "$python" -m pip install --quiet --disable-pip-version-check "${@:2}" -r "$root/$1"
    echo "$wanted" >"$stamp"
}
