"""The real download code against an imitation of the Hub on loopback.

The libraries read HF_ENDPOINT when they are imported, so each group of commands runs in a process of its own.
"""

import gzip
import hashlib
import io
import json
import os
import socket
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import attnlab

# Stages or downloads each list of overrides, with every plain address moved to the test's server too.
DRIVER = """
import json, os, sys, time
from dataclasses import replace
from attnlab.config.build import changed
from attnlab.runs.composer import Composer
from attnlab.data.sources.copies import download_copy
from attnlab.data.corpus import SPLITS, stage_corpus
from attnlab.errors import UserError

import datasets
settings = dict(vars(datasets.config))
results, composer = {}, Composer()
for command in sys.argv[1:]:
    config = composer.compose(command.removeprefix("download ").split()).config
    moved = [replace(each, url=each.url and os.environ["HF_ENDPOINT"] + "/raw") for each in config.corpus.downloads]
    config, start = changed(config, {"corpus.downloads": tuple(moved)}), time.monotonic()
    try:
        if command.startswith("download "):
            download_copy(config)
        corpus = stage_corpus(config)
        results[command] = {split: [list(row.values()) for row in corpus.table(split).to_pylist()] for split in SPLITS}
    except UserError as error:
        results[command] = {"error": str(error), "seconds": time.monotonic() - start}
assert vars(datasets.config) == settings
print(json.dumps(results))
"""
SPLITS = ("train", "validation", "test")
COMMIT, PARQUET = "c" * 40, "refs/convert/parquet"
NUMBERS = range(20)


def parquet(records, classes=None):
    table, content = pa.Table.from_pylist(records), io.BytesIO()
    if classes:
        features = {"text": {"dtype": "string", "_type": "Value"}, "label": {"names": classes, "_type": "ClassLabel"}}
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, content)
    return content.getvalue()


def iwslt_release():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("en-fr/train.en", "Other talks.\n")
        for side in ("en", "fr"):
            archive.writestr(f"en-fr/train.tags.en-fr.{side}", f"<url>x</url>\n{side} train\n</doc>\n")
            for part in ("dev2010", "tst2010", "tst2015"):
                xml = f'<doc>\n<seg id="1"> {side} &amp; {part} </seg>\n</doc>\n'
                archive.writestr(f"en-fr/IWSLT17.TED.{part}.en-fr.{side}.xml", xml)
    return content.getvalue()


def served_files():
    """(repository, revision) -> name -> content, laid out as the Hub has them."""
    pairs = {split: [{"de": f"de {split} {n}", "en": f"en {split} {n}"} for n in NUMBERS] for split in SPLITS}
    nested = {split: parquet([{"translation": pair} for pair in pairs[split]]) for split in SPLITS}
    news = [{"text": f"Item {n}.", "label": n % 4} for n in NUMBERS]
    groups = "".join(json.dumps(item | {"label_text": f"group.{item['label']}"}) + "\n" for item in news).encode()
    talks = [{"language": ["en"], "translation": ["No."]}] * 1500  # a language may first appear late
    talks.append({"language": ["de", "en", "fr"], "translation": ["Ja.", "Yes.", "Oui."]})
    questions = [[{"question": f"{shard} {n}?", "answer": "a"} for n in NUMBERS] for shard in (0, 1)]
    return {
        ("IWSLT/iwslt2017", PARQUET): {f"iwslt2017-en-de/{split}/0000.parquet": nested[split] for split in SPLITS},
        ("IWSLT/iwslt2017", "main"): {"data/2017-01-trnted/texts/en/fr/en-fr.zip": iwslt_release()},
        ("fancyzhx/ag_news", "main"): {f"data/{split}-00000-of-00001.parquet": parquet(news) for split in SPLITS[::2]},
        ("SetFit/20_newsgroups", "main"): {"train.jsonl": groups, "test.jsonl": groups},
        ("Salesforce/wikitext", "main"): {
            f"wikitext-2-v1/{split}-00000-of-00001.parquet": parquet([{"text": ""}, {"text": " = A = \n"}])
            for split in SPLITS
        },
        ("sentence-transformers/gooaq", "main"): {
            f"pair/train-0000{shard}-of-00002.parquet": parquet(questions[shard])
            for shard in (0, 1)
        },
        ("neulab/ted_multi", PARQUET): {
            f"plain_text/{split}/0000.parquet": parquet([{"translations": talk, "talk_name": "t"} for talk in talks])
            for split in SPLITS
        },
        ("SalmanFaroz/gigaword", "main"): {f"{split}.csv": b"article,summary\na story,a title\n" for split in SPLITS},
        ("some/reviews", "main"): {
            "data/train-00000-of-00001.parquet": parquet(news, classes=["w", "x", "y", "z"]),
            "data/test-00000-of-00001.parquet": parquet([{"text": "Withheld.", "label": -1}], ["w", "x", "y", "z"]),
        },
        ("some/languages", PARQUET): {
            f"{language}/{split}/000{shard}.parquet": parquet([{"text": f"{language} {split} {shard}"}])
            for language in ("en", "fr") for split in SPLITS for shard in (0, 1)
        },
        ("raw", ""): {"input.txt": b"Not the plays.\n"} | {
            f"{name}.{side}.gz": gzip.compress(f"{side} {name}\n".encode())
            for name in ("train", "val", "test_2016_flickr") for side in ("en", "de")
        },
    }  # fmt: skip


class Hub(BaseHTTPRequestHandler):
    repositories = served_files()

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = [unquote(part) for part in urlsplit(self.path).path.strip("/").split("/")]
        if parts[0] == "raw":
            return self.reply(self.repositories["raw", ""].get(parts[1]))
        is_api = parts[0] == "api"
        organisation, name, action, revision, *rest = [*parts[1 + is_api :], "", "", "", ""]
        repository, path = f"{organisation}/{name}", "/".join(filter(None, rest))
        known = {each: files for (owner, each), files in self.repositories.items() if owner == repository}
        files = next(iter(known.values()), None) if revision == COMMIT else known.get(revision or "main")
        if files is None:
            return self.reply(None, "RevisionNotFound" if known else "RepoNotFound")
        if not is_api:
            return self.reply(files.get(path))
        entries = [{"type": "file", "path": each, "size": len(content), "oid": "0"} for each, content in files.items()]
        folders = {parent.as_posix() for each in files for parent in Path(each).parents[:-1]}
        entries += [{"type": "directory", "path": each, "oid": "0"} for each in sorted(folders)]
        if action == "tree":
            if path and path not in folders:
                return self.reply(None)
            deep = "recursive=true" in self.path.lower()
            answer = [
                entry for entry in entries
                if entry["path"].rpartition("/")[0] == path or (deep and entry["path"].startswith(path))
                if entry["path"] != path
            ]  # fmt: skip
        elif action == "paths-info":
            answer = entries
        else:
            answer = {"id": repository, "sha": COMMIT, "siblings": [{"rfilename": each} for each in files]}
        return self.reply(json.dumps(answer).encode())

    do_HEAD = do_POST = do_GET

    def reply(self, content, error="EntryNotFound"):
        self.send_response(404 if content is None else 200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", str(len(content or b"")))
        if content is None:
            self.send_header("X-Error-Code", error)
        else:
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content or b"")

    def log_message(self, *arguments):
        pass


def drive(folder, port, *commands):
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "ATTNLAB_"))} | {
        "HF_ENDPOINT": f"http://127.0.0.1:{port}",
        "HF_HOME": str(folder / "hf"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_ETAG_TIMEOUT": "100000",  # giving up must not depend on it
        "no_proxy": "127.0.0.1",
        "PYTHONPATH": str(Path(attnlab.__file__).parent.parent),
        "PYTHONUTF8": "1",
    }
    command = [sys.executable, "-c", DRIVER, *commands]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


REVIEWS = "data=hub data.name=some/reviews task=classification"
LANGUAGES = f"data=hub data.name=some/languages task=lm data.revision={PARQUET}"
COMMANDS = {
    "french": f"{LANGUAGES} data.hub_config=fr",
    "french by commit": f"{LANGUAGES} data.hub_config=fr".replace(PARQUET, COMMIT),
    "no language": LANGUAGES,
    "iwslt": "data=iwslt",
    "iwslt release": "data=iwslt data.target=fr",
    "multi30k": "data=multi30k",
    "ag_news": "data=ag_news",
    "newsgroups": "data=newsgroups data.classes=null data.split=null",
    "wikitext2": "data=wikitext2",
    "gooaq": "data=gooaq",
    "ted": "data=ted data.target=fr",
    "gigaword": "data=gigaword",
    "shakespeare": "data=shakespeare",
    "hub": REVIEWS,
    "no such": "data=hub data.name=no/such task=lm",
}
COPIED = ("iwslt", "ag_news", "wikitext2", "ted", "hub")


@pytest.fixture(scope="module")
def online(tmp_path_factory):
    """The folder, the port of the server, which is closed by now, and the results."""
    folder = tmp_path_factory.mktemp("hub")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            copies = [f"download {COMMANDS[name]} data.root=copies" for name in COPIED]
            results = drive(folder, server.server_port, *COMMANDS.values(), *copies)
        finally:
            server.shutdown()
    return folder, server.server_port, results


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "test_rows"),
    [
        ("iwslt", [[f"en test {n}", f"de test {n}"] for n in NUMBERS]),
        ("iwslt release", [["en & tst2010", "fr & tst2010"], ["en & tst2015", "fr & tst2015"]]),
        ("multi30k", [["en test_2016_flickr", "de test_2016_flickr"]]),  # from its second source
        ("ag_news", [[f"Item {n}.", ["World", "Sports", "Business", "Sci/Tech"][n % 4]] for n in NUMBERS]),
        ("newsgroups", [[f"Item {n}.", f"group.{n % 4}"] for n in NUMBERS]),
        ("wikitext2", [[" \n"], [" = A = \n"]]),
        ("ted", [["Yes.", "Oui."]]),
        ("french", [["fr test 0\n"], ["fr test 1\n"]]),
        ("french by commit", [["fr test 0\n"], ["fr test 1\n"]]),
        ("gigaword", [["a story", "a title"]]),
    ],
)
def test_a_catalogued_corpus_downloads(name, test_rows, online):
    result = online[2][COMMANDS[name]]
    assert result.get("test", result) == test_rows


@pytest.mark.slow
def test_shards_are_joined_and_withheld_labels_are_not_scored(online):
    questions = [row[0] for split in SPLITS for row in online[2][COMMANDS["gooaq"]][split]]
    assert sorted(questions) == sorted(f"{shard} {n}?" for shard in (0, 1) for n in NUMBERS)
    reviews = [row for split in SPLITS for row in online[2][REVIEWS][split]]
    assert sorted(reviews) == sorted([f"Item {n}.", "wxyz"[n % 4]] for n in NUMBERS)


def test_configurations_are_never_joined(online):
    assert "'en', 'fr'. Set data.hub_config" in online[2][LANGUAGES]["error"]


def test_other_data_is_never_substituted(online):
    assert "SHA-256 differs" in online[2][COMMANDS["shakespeare"]]["error"]
    assert "404" in online[2][COMMANDS["no such"]]["error"]


@pytest.mark.parametrize("name", COPIED)
def test_a_copy_in_the_data_root_equals_the_download(name, online):
    assert "error" not in online[2][COMMANDS[name]]
    assert online[2][f"download {COMMANDS[name]} data.root=copies"] == online[2][COMMANDS[name]]


def assert_helpful(result):
    assert result["seconds"] < 15
    assert "HF_ENDPOINT" in result["error"] and "data.root" in result["error"]
    assert result["error"].endswith("src/main.py data=grammar")


@pytest.mark.slow
def test_with_the_server_gone_earlier_downloads_work_and_others_fail_quickly(online):
    folder, port, before = online
    again = {COMMANDS[name]: f"{COMMANDS[name]} data.limit_train=99" for name in ("iwslt", "multi30k", "hub", "french")}
    results = drive(folder, port, *again.values(), "data=wmt14")
    assert [results[command] for command in again.values()] == [before[command] for command in again]
    assert_helpful(results["data=wmt14"])


@pytest.mark.slow
def test_a_server_that_never_answers(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = drive(tmp_path, silent.getsockname()[1], "data=multi30k")["data=multi30k"]  # two sources, both silent
    assert_helpful(result)
    assert str(Path("data", "multi30k_en_de")) in result["error"]
