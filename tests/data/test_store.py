import sys
from itertools import compress

import numpy as np
import psutil
import pytest

from attnlab.data.store import kept_batches, rows_of, write_batches, write_rows


def test_chosen_rows_are_found_in_every_batch(tmp_path, monkeypatch):
    monkeypatch.setattr("attnlab.data.store.BATCH_CHARACTERS", 200)
    rows = [(f"question {i}", "answer", *["another"] * (i % 3)) for i in range(30)]
    keep = np.random.default_rng(0).random(len(rows)) < 0.3
    kept = kept_batches(write_rows(tmp_path / "rows.arrow", rows, 2), keep)
    assert list(rows_of(write_batches(tmp_path / "kept.arrow", kept, 2))) == list(compress(rows, keep))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the memory maps of Linux")
def test_a_table_that_was_read_does_not_stay_in_memory(tmp_path):
    path = tmp_path / "rows.arrow"
    table = write_rows(path, [("x" * 10_000,)] * 1000, 1)
    assert sum(len(text) for (text,) in rows_of(table)) == 10_000_000
    (resident,) = (each.rss for each in psutil.Process().memory_maps() if each.path == str(path))
    assert resident < 1_000_000
