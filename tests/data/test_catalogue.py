"""The files in conf/data, the real corpora that they describe, and the `data` command."""

import gzip
import hashlib
import json
from collections import Counter

import pytest
import yaml

from attnlab import cli
from attnlab.config.compose import CONF
from attnlab.config.setting import flatten
from attnlab.data.corpus import SPLITS, stage_corpus
from attnlab.errors import UserError

NAMES = sorted(path.stem for path in (CONF / "data").glob("*.yaml"))
RECIPE_KEYS = {
    "model": "d_model layers heads d_ff dropout norm embedding_gain",
    "optimizer": "lr warmup schedule weight_decay",
    "train": "epochs max_steps batch_size batch_tokens label_smoothing eval_every select",
    "decode": "beam temperature",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_corpus_file_is_complete_and_sets_only_recipe_keys(name, configure):
    content = yaml.safe_load((CONF / "data" / f"{name}.yaml").read_text(encoding="utf-8"))
    recipe = flatten({section: keys for section, keys in content.items() if section not in ("data", "corpus")})
    assert recipe.keys() <= {f"{section}.{key}" for section, keys in RECIPE_KEYS.items() for key in keys.split()}
    if name not in ("file", "hub"):
        entry = configure(f"data={name}").corpus
        assert entry.title and entry.licence and len(entry.probes) == 3
        assert entry.kind == "builtin" or (entry.url and entry.published_rows and content["corpus"]["downloads"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes", "overlap", "subset"),
    [
        ("multi30k", [29_000, 1014, 1000], [1, 0], False),
        ("iwslt", [20_000, 888, 8079], [11, 90], True),
        ("ptb", [42_068, 3370, 3761], [85, 64], False),
        ("wikitext2", [36_718, 3760, 4358], [282, 378], False),
        ("gigaword", [10_000, 1000, 1951], [0, 0], True),
        ("cnn_dailymail", [160, 20, 20], [0, 0], True),
    ],
)
def test_real_corpora_have_their_known_sizes(name, sizes, overlap, subset, corpora, configure):
    corpus = stage_corpus(configure(f"data={name}", f"data.root={corpora}"))
    assert (list(corpus.rows.values()), list(corpus.overlap.values()), corpus.subset) == (sizes, overlap, subset)
    assert any("subset" in note for note in corpus.notes) == subset


@pytest.mark.slow
def test_newsgroups_is_the_labs_corpus(corpora, configure, rows):
    corpus = stage_corpus(configure("data=newsgroups", f"data.root={corpora}"))
    assert (list(corpus.rows.values()), corpus.subset) == ([2321, 774, 774], False)
    pooled = [row for split in rows(corpus).values() for row in split]
    totals = Counter(label for _, label in pooled)
    assert [totals[label] for label in corpus.labels] == [973, 999, 987, 910]
    assert sum(not text for text, _ in pooled) == 98
    for label, count in Counter(label for _, label in rows(corpus)["test"]).items():
        assert abs(count - totals[label] / 5) <= 1


def test_shakespeare_is_cut_alike_from_one_file_and_from_three(corpora, configure, rows, save):
    three = stage_corpus(configure("data=shakespeare", f"data.root={corpora}"))
    parts = ["".join(line for (line,) in split) for split in rows(three).values()]
    assert [len(part) for part in parts] == [1_003_854, 55_770, 55_770]
    assert hashlib.sha256("".join(parts).encode()).hexdigest().startswith("86c4e6aa9db7c042")
    save("root/tiny_shakespeare/input.txt", "".join(parts))
    one = stage_corpus(configure("data=shakespeare"))
    assert (one.fingerprints, one.subset) == (three.fingerprints, False)


@pytest.mark.slow
def test_iwslts_own_xml_gives_the_validation_split(corpora, configure, save):
    for language in ("en", "de"):
        name = f"IWSLT17.TED.dev2010.en-de.{language}.xml"
        save(f"root/iwslt2017_en_de/{name}", (corpora / "iwslt2017_en_de" / "original" / name).read_bytes())
        save(f"root/iwslt2017_en_de/train.tags.en-de.{language}", "<url>x</url>\n" + "A line.\n" * 10)
    release = stage_corpus(configure("data=iwslt"))
    copy = stage_corpus(configure("data=iwslt", f"data.root={corpora}"))
    assert release.fingerprints["validation"] == copy.fingerprints["validation"]
    assert release.rows["train"] + release.rows["test"] == 10


@pytest.fixture
def captions(save):
    for split in SPLITS:
        for language in ("en", "de"):
            lines = "".join(f"{language} {split} {number}\n" for number in range(5))
            save(f"root/multi30k_en_de/{split}.{language}.gz", gzip.compress(lines.encode()))


def test_a_copy_serves_both_directions(captions, configure, rows):
    corpus = stage_corpus(configure("data=multi30k", "data.source=de", "data.target=en"))
    assert rows(corpus)["test"][0] == ("de test 0", "en test 0")
    for override, message in (("data.target=fr", "Valid: en, de"), ("data.source=de", "both de")):
        with pytest.raises(UserError, match=message):
            stage_corpus(configure("data=multi30k", override))


def test_a_packed_corpus_reads_back_and_nothing_is_overwritten(captions, configure, tmp_path, capsys):
    archive, root = tmp_path / "hand in" / "multi30k_en_de.zip", f"data.root={tmp_path / 'root'}"
    assert cli.run("data", ["pack", "multi30k", root, "--out", str(archive)]) == 0
    expected = stage_corpus(configure("data=multi30k")).fingerprints
    for place in (archive, archive.parent):
        assert stage_corpus(configure("data=multi30k", f"data.root={place}")).fingerprints == expected
    assert cli.run("data", ["pack", "multi30k", root, "--out", str(archive)]) == 1
    assert cli.run("data", ["download", "multi30k", root]) == 1
    assert capsys.readouterr().err.count("exists") == 2


def test_show_prints_text_as_text_and_pack_keeps_it(save, stage_file, tmp_path, capsys):
    records = [{"review": f"[bold]\x1b[31m{n}\nü", "stars": n % 2} for n in range(20)]
    path = save("a.json", json.dumps(records))
    keys = ["file", f"data.path={path}", "task=classification", f"output_dir={tmp_path}"]
    assert cli.run("data", ["show", *keys]) == 0
    shown = capsys.readouterr().out
    assert "train: 16 rows" in shown and "'0' 8, '1' 8" in shown and r"[bold]\x1b[31m" in shown and "\x1b" not in shown
    assert cli.run("data", ["pack", *keys, "--out", str(tmp_path / "a.zip")]) == 0
    assert (
        stage_file(tmp_path / "a.zip", "classification").fingerprints == stage_file(path, "classification").fingerprints
    )


@pytest.mark.slow
def test_list_says_where_each_corpus_is(captions, tmp_path, capsys):
    assert cli.run("data", ["list", f"data.root={tmp_path / 'root'}"]) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert "data.root" in lines["multi30k"] and "download" in lines["iwslt"] and "built in" in lines["grammar"]
