"""The corpora whose splits are made from their source files, which a server on loopback offers."""

import gzip
import hashlib
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from attnlab.config.build import changed
from attnlab.data.corpus import SPLITS, stage_corpus
from attnlab.data.sources import assembly
from attnlab.data.sources.copies import download_copy, pack_copy
from attnlab.data.sources.download import published_checksums
from attnlab.data.sources.locate import read_splits
from attnlab.errors import UserError
from attnlab.runs.composer import compose_run


@pytest.fixture
def served(tmp_path, configure, monkeypatch):
    """The config of a corpus whose files are in the folder `server`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "server")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def served(name, *overrides, **changes):
            download = compose_run([f"data={name}"]).corpus.downloads[0]
            download = replace(download, repo=None, url=f"http://127.0.0.1:{server.server_port}", **changes)
            return changed(configure(f"data={name}", *overrides), {"corpus.downloads": (download,)})

        yield served
        server.shutdown()


def text_of(rows):
    return "".join(line for (line,) in rows)


@pytest.mark.slow
def test_original_novels_give_the_published_text(corpora, served, save):
    published = published_checksums(compose_run(["data=novels"]).corpus.downloads[0])
    lines = {
        split: gzip.decompress((corpora / f"eltec_novels/{split}.txt.gz").read_bytes()).decode() for split in SPLITS
    }
    lines = {split: iter(text.splitlines(keepends=True)) for split, text in lines.items()}
    cycle = ["train"] * 5000
    cycle[2000:2020], cycle[4500:4520] = ["validation"] * 20, ["test"] * 20
    whole = "".join(next(lines[cycle[number % 5000]]) for number in range(212_673))
    originals = sorted((corpora / "eltec_novels" / "original").glob("*.xml.gz"))
    assert (len(published), len(originals)) == (99, 2)
    for original in originals:
        name = f"level1/{original.stem}"
        save(f"server/{name}", gzip.decompress(original.read_bytes()))
        listed = save("one.sha256", f"{published[name]}  {name}\n")
        text = text_of(read_splits(served("novels", checksums=str(listed)), [])["train"])
        assert len(text) > 40_000 and f"\n{text}" in whole


def test_paragraphs_are_counted_over_all_novels_and_a_changed_file_is_refused(served, save):
    listed = ""
    for name, numbers in (("b.xml", range(3000)), ("a.xml", range(3000, 7010))):
        body = "".join(f"<p> <hi>{number}</hi>\n x</p><p> </p>" for number in numbers)
        novel = (
            f'<TEI xmlns="http://www.tei-c.org/ns/1.0"><p>Title</p><text><body><div>{body}</div></body></text></TEI>'
        )
        listed += f"{hashlib.sha256(save(f'server/{name}', novel).read_bytes()).hexdigest()}  {name}\n"
    splits = read_splits(served("novels", checksums=str(save("all.sha256", listed))), [])
    assert text_of(splits["validation"]) == "".join(f"{n} x\n" for n in (*range(2000, 2020), *range(7000, 7010)))
    assert text_of(splits["test"]) == "".join(f"{n} x\n" for n in range(4500, 4520))
    assert len(splits["train"]) == 7010 - 50
    with pytest.raises(UserError, match=r"a\.xml is not the published file"):
        read_splits(served("novels", checksums=str(save("wrong.sha256", f"{'0' * 64}  a.xml\n"))), [])


def test_stories_are_split_by_position_and_only_the_needed_ones_are_read(served, save, rows, monkeypatch):
    monkeypatch.setattr(assembly, "HELD_OUT_STORIES", 3)
    path = save("server/tinystories_gpt4_clean.parquet", b"")
    pq.write_table(pa.table({"text": [f"Story {n}.\n\nThe end." for n in range(20)]}), path)
    config = served("stories", "data.limit_train=4", sha256=hashlib.sha256(path.read_bytes()).hexdigest())
    corpus = stage_corpus(config)
    numbers = {"train": range(6, 10), "validation": range(3, 6), "test": range(3)}
    assert rows(corpus) == {split: [(f"Story {n}. The end.\n",) for n in numbers[split]] for split in SPLITS}
    assert corpus.subset and "4 of 2,712,634 train rows" in str(corpus.notes)
    packed = zipfile.Path(pack_copy(config, path.with_name("needed.zip"), whole=False), "tiny_stories/train.txt.gz")
    assert gzip.decompress(packed.read_bytes()).count(b"\n") == 4
    copy = download_copy(config)
    assert gzip.decompress((copy / "train.txt.gz").read_bytes()).count(b"\n") == 14
    assert stage_corpus(config).fingerprints == corpus.fingerprints
