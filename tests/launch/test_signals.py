import subprocess
import sys

import pytest

from tiny import MAIN, ROOT, TINY, command, history, records

pytestmark = pytest.mark.slow


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_sweep_survives_real_kills(here):
    done = command("--kills=4", cwd=here, program=[sys.executable, str(ROOT / "scripts" / "kill_test.py")])
    assert done.returncode == 0 and "bit-identical" in done.stdout, done.stdout + done.stderr


def test_two_commands_for_one_run_train_it_once(here):
    both = [subprocess.Popen([*MAIN, *TINY], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait(200) for each in both] == [0, 0]
    (folder,) = (here / "outputs" / "runs" / each["id"] for each in records("outputs"))
    assert [line["step"] for line in history(folder)] == [3, 6]
    assert (folder / "train.log").read_text(encoding="utf-8").count("parameters") == 1
