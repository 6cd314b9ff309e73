"""Corpora in the forms in which they are published give exactly the examples that were put into them."""

import bz2
import io
import json
import lzma
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from attnlab import cli
from attnlab.data.corpus import SPLITS, read_examples
from attnlab.data.readers import files
from attnlab.errors import UserError

PAIRS = [(f"Sentence {n} & more.", f"Satz {n} & mehr.") for n in range(12)]


def lines(texts, ending="\n"):
    return "".join(text + ending for text in texts)


def jsonl(records):
    return lines(map(json.dumps, records))


@pytest.mark.parametrize(("ending", "stray"), [("\n", "\r"), ("\r\n", "\r"), ("\r\n", "\n"), ("\r\r\n", "\r")])
def test_only_the_files_own_line_ending_ends_a_line(ending, stray, save, read):
    pairs = [list(pair) for pair in PAIRS]
    pairs[2][0], pairs[9][1] = f"Opening hours.{stray} The dog sleeps.", f"Geöffnet.{stray} Er schläft."
    source, target = (save(f"a.{side}", lines((pair[side] for pair in pairs), ending)) for side in (0, 1))
    assert read(source, "translation", f"data.target_path={target}") == list(map(tuple, pairs))


@pytest.mark.parametrize(("name", "delimiter"), [("a.tsv", "\t"), ("a.csv", ",")])
def test_a_carriage_return_in_a_cell_is_text(name, delimiter, save, read):
    pairs = [(f"{source}\r Again.\r Again.", target) for source, target in PAIRS]
    assert read(save(name, lines(map(delimiter.join, pairs))), "translation") == pairs


@pytest.mark.parametrize("endings", [["\r"] * 12, ["\r\n"] * 11 + ["\n"], ["\n", "\r\n"] * 6], ids=["CR", "end", "mix"])
def test_old_mac_files_and_files_that_two_programs_wrote(endings, save, read):
    source = save("a.en", "".join(pair[0] + ending for pair, ending in zip(PAIRS, endings, strict=True)))
    assert read(source, "translation", f"data.target_path={save('a.de', lines(b for _, b in PAIRS))}") == PAIRS


def escaped(text):
    return text.replace("&", "&amp;")


def segments(texts):
    return lines(f'<seg id="{n}"> {escaped(text)} </seg>' for n, text in enumerate(texts))


TAGGED = {
    "train.tags.en-de.{}": lambda texts: lines(
        [
            *("<url>http://example.org/1</url>", "<keywords>a, b</keywords>", "<title>A talk</title>", *texts[:5]),
            *('<reviewer href="x">A. B.</reviewer>', "</doc>", '<doc docid="2">', "<talkid>2</talkid>", *texts[5:]),
        ]
    ),
    "renamed.{}": lambda texts: lines(["<talkid>1</talkid>", "<transcript>" + texts[0], *texts[1:], "</transcript>"]),
    "ep-00-01-17.{}": lambda texts: lines(["<CHAPTER ID=1>", texts[0], '<SPEAKER ID=1 NAME="A">', "<P>", *texts[1:]]),
    "newstest.{}.sgm": lambda texts: (
        f'<refset setid="a">\n<DOC docid="x">\n<p>\n{segments(texts)}</p>\n</DOC></refset>'
    ),
    "IWSLT16.tst.{}.xml": lambda texts: f'<?xml version="1.0"?>\n<mteval>\n<url>x</url>\n{segments(texts)}</mteval>\n',
    "wrapped.{}.sgm": lambda texts: "<srcset>" + segments(texts).replace("\n", "").replace("> S", ">\nS") + "</srcset>",
}


@pytest.mark.parametrize("name", TAGGED)
def test_markup_is_not_text(name, save, read):
    pairs = [*PAIRS, ("<3 is a heart.", "<3 ist ein Herz.")]
    source, target = (
        save(f"set/{name.format(language)}", TAGGED[name]([pair[side] for pair in pairs]))
        for side, language in enumerate(("en", "de"))
    )
    assert read(source, "translation", f"data.target_path={target}") == pairs
    assert read(source.parent, "translation", "data.source=en") == pairs
    assert read(source, "lm") == read(source.parent, "lm", "data.source=en") == [(f"{a}\n",) for a, _ in pairs]
    with pytest.raises(UserError, match=r"data.target_path"):
        read(source, "translation")


def test_talks_that_differ_in_length_are_refused_even_if_the_totals_agree(save, read):
    source = save("a.en", "<talkid>1</talkid>\nOne.\nTwo.\n<talkid>2</talkid>\nThree.\n")
    target = save("a.de", "<talkid>1</talkid>\nEins.\n<talkid>2</talkid>\nDrei.\nVier.\n")
    with pytest.raises(UserError, match="sentence 2 is from document 1"):
        read(source, "translation", f"data.target_path={target}")
    with pytest.raises(UserError, match="without its </seg>"):
        read(save("cut.sgm", "<doc>\n" + segments(["One.", "Two."])[:-8]), "lm")


BILINGUAL = {
    "memory.tmx": "<tmx><header/><body>{}</body></tmx>".format(
        lines(
            f'<tu><tuv xml:lang="en-US"><seg><bpt>&lt;b&gt;</bpt>{escaped(a)}</seg></tuv>'
            f'<tuv xml:lang="de"><seg>{escaped(b)}</seg></tuv></tu>'
            for a, b in PAIRS
        )
    ),
    "app.xlf": '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2"><file><body>{}</body></file></xliff>'.format(
        lines(f"<trans-unit><source>{escaped(a)}</source><target>{escaped(b)}</target></trans-unit>" for a, b in PAIRS)
    ),
    "wmttest.xml": '<dataset><doc id="a"><src lang="en"><p>{}</p></src><ref lang="de"><p>{}</p></ref>'
    '<hyp lang="de"><p>{}</p></hyp></doc></dataset>'.format(*map(segments, zip(*PAIRS, strict=True)), segments("x")),
}


@pytest.mark.parametrize("name", BILINGUAL)
def test_xml_with_both_languages(name, save, read):
    assert read(save(name, BILINGUAL[name]), "translation") == PAIRS
    with pytest.raises(UserError, match="well-formed"):
        read(save(name, BILINGUAL[name][:-5]), "translation")


def say(role, content):
    return {"role": role, "content": content}


EXAMPLES = [("Add.\n\n1 2", "3"), ("Greet.", "Hello.")]
INSTRUCTIONS = {
    "alpaca": [
        {"instruction": "Add.", "input": "1 2", "output": "3"},
        {"instruction": "Greet.", "input": "", "output": "Hello."},
    ],
    "dolly": [
        {"instruction": "Add.", "context": "1 2", "response": "3", "category": "a"},
        {"instruction": "Greet.", "context": "", "response": "Hello.", "category": "b"},
    ],
    "orca": [
        {"id": "a", "system_prompt": "Add.", "question": "1 2", "response": "3"},
        {"id": "b", "system_prompt": "", "question": "Greet.", "response": "Hello."},
    ],
    "self-instruct": [
        {"name": "a", "instruction": "Add.", "instances": [{"input": "1 2", "output": "3"}]},
        {"name": "b", "instruction": "Greet.", "instances": [{"input": "", "output": "Hello."}]},
    ],
    "messages": [
        {"messages": [say("system", "Add."), say("user", "1 2"), say("assistant", "3")]},
        {"messages": [say("user", [{"type": "text", "text": "Greet."}]), say("assistant", "Hello.")]},
    ],
    "sharegpt": [
        {"id": a, "conversations": [{"from": "human", "value": a}, {"from": "gpt", "value": b}]} for a, b in EXAMPLES
    ],
    "lima": [{"conversations": list(pair), "source": "x"} for pair in EXAMPLES],
    "completions": [{"prompt": [say("user", a)], "completion": [say("assistant", b)]} for a, b in EXAMPLES],
    "flan": [{"inputs": a, "targets": b, "task": "x"} for a, b in EXAMPLES],
    "preferences": [{"prompt": a, "chosen": b, "rejected": "No."} for a, b in EXAMPLES],
}


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_instruction_data(name, save, read):
    assert read(save("a.jsonl", jsonl(INSTRUCTIONS[name])), "qa") == EXAMPLES


@pytest.mark.parametrize("task", ["qa", "translation", "summarization"])
def test_instructions_in_a_spreadsheet(task, save, read):
    path = save("a.csv", "instruction,input,output\nAdd.,1 2,3\nGreet.,,Hello.\n")
    assert read(path, task) == read(path, task, "data.source=instruction+input") == EXAMPLES


def test_each_reply_of_a_conversation_is_an_example(save, read):
    turns = [say("user", "Hi."), say("assistant", "Hello."), say("user", "Bye."), say("assistant", "Goodbye.")]
    path = save("a.json", json.dumps([{"messages": turns}]))
    assert read(path, "qa") == [("Hi.", "Hello."), ("Hi.\n\nHello.\n\nBye.", "Goodbye.")]
    assert "".join(line for (line,) in read(path, "lm")).split() == ["Hi.", "Hello.", "Bye.", "Goodbye."]


ANSWERED = [("Capital?", ["Paris", "Paris, France"]), ("Who's there?", ["O'Neil"])]
SQUAD = [{"context": "c", "question": q, "answers": {"text": a, "answer_start": [0] * len(a)}} for q, a in ANSWERED]


def parquet(records):
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), content)
    return content.getvalue()


LISTS = {
    "nq.jsonl": jsonl({"question": q, "answer": a} for q, a in ANSWERED),
    "first and all.jsonl": jsonl({"question": q, "answer": a[0], "answers": a} for q, a in ANSWERED),
    "trivia.jsonl": jsonl({"question": q, "answer": {"value": a[0], "aliases": a}} for q, a in ANSWERED),
    "squad.jsonl": jsonl(SQUAD),
    "squad.parquet": parquet(SQUAD),
    "squad.json": json.dumps(
        {
            "data": [
                {"paragraphs": [{"context": "c", "qas": [{"question": q, "answers": [{"text": t} for t in a * 2]}]}]}
                for q, a in ANSWERED
            ]
        }
    ),
    "dpr.tsv": lines(f"{q}\t{a}" for q, a in ANSWERED),
    "pandas.tsv": "question\tanswers\n" + lines(f"{each['question']}\t{each['answers']}" for each in SQUAD),
}


@pytest.mark.parametrize("name", LISTS)
def test_answers_stored_as_lists(name, save, read):
    expected = [("Capital?", "Paris", ["Paris, France"]), ("Who's there?", "O'Neil", None)]
    assert read(save(name, LISTS[name]), "qa") == expected


def test_further_answers_count_in_the_fingerprint_and_survive_packing(save, stage_file, tmp_path):
    one, two = (
        save(f"{len(more)}.jsonl", jsonl({"question": f"{n}?", "answer": ["a", *more]} for n in range(20)))
        for more in ([], ["b"])
    )
    assert stage_file(one, "qa").fingerprints != stage_file(two, "qa").fingerprints
    assert cli.run("data", ["pack", "file", "task=qa", f"data.path={two}", "--out", str(tmp_path / "a.zip")]) == 0
    assert stage_file(tmp_path / "a.zip", "qa").fingerprints == stage_file(two, "qa").fingerprints


def test_a_list_that_may_be_the_sentences_of_one_summary_is_refused(save, read):
    with pytest.raises(UserError, match="holds a list"):
        read(save("a.jsonl", jsonl([{"article": "Long.", "summary": ["One.", "Two."]}])), "summarization")


def pack(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in members.items():
                archive.writestr(name, text)
        return path
    with tarfile.open(path, "w:" + {".tgz": "gz", ".tar": ""}.get(path.suffix, path.suffix[1:])) as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return path


NEWS = [(f"Story {n}.\n\nAbout, {label}.", label) for label in ("sport", "state", "train") for n in range(4)]
CLASS_FOLDERS = {f"{label}/{n:03}.txt": f"{text}\n" for n, (text, label) in enumerate(NEWS)}
NOTES = dict.fromkeys(("README.TXT", "notes.txt", "_about.txt", "paper.pdf", "how it was made.txt"), "Words.\n")


@pytest.mark.parametrize("name", ["news", "news.zip", "news.tar.gz", "news.tgz", "news.tar.bz2", "news.tar"])
def test_a_folder_per_class(name, save, read, tmp_path):
    members = {f"{'./' * ('.t' in name)}news/{path}": text for path, text in (CLASS_FOLDERS | NOTES).items()}
    for path, text in members.items():
        save(path, text)
    assert read(pack(tmp_path / name, members) if "." in name else tmp_path / name, "classification") == NEWS


def test_class_folders_inside_splits_and_an_edit_to_one_file(save, stage_file, rows):
    for split in ("train", "test"):
        for path, text in (CLASS_FOLDERS | {"unsup/1.txt": "No label.", "urls_pos.txt": "x"}).items():
            save(f"imdb/{split}/{path}", text)
    folder = save("imdb/imdb.vocab", "story").parent
    assert rows(stage_file(folder, "classification", "data.overlap=keep"))["test"] == NEWS
    save("imdb/test/sport/000.txt", "Edited.")
    assert rows(stage_file(folder, "classification", "data.overlap=keep"))["test"][0] == ("Edited.", "sport")


@pytest.mark.parametrize("name", ["set.zip", "set.tar.xz"])
@pytest.mark.parametrize("inside", ["pairs.tsv", "set/data/pairs.tsv"])
def test_an_archive_with_notes_beside_the_data(name, inside, read, tmp_path):
    path = pack(tmp_path / name, NOTES | {"set/CITATION.cff": "x", inside: lines(map("\t".join, PAIRS))})
    assert read(path, "translation") == PAIRS
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(UserError, match="damaged archive"):
        read(path, "translation")


def test_a_tar_archive_writes_nothing_under_its_own_names(read, tmp_path):
    (tmp_path / "in").mkdir()
    assert read(pack(tmp_path / "in" / "a.tar", {"../a.tsv": lines(map("\t".join, PAIRS))}), "translation") == PAIRS
    assert not list(tmp_path.rglob("a.tsv"))


@pytest.mark.parametrize(("name", "module"), [("a.tsv.bz2", bz2), ("a.tsv.xz", lzma)])
def test_other_compressions(name, module, save, read):
    assert read(save(name, module.compress(lines(map("\t".join, PAIRS)).encode())), "translation") == PAIRS
    with pytest.raises(UserError, match="damaged"):
        read(save(name, "not compressed"), "translation")


def labelled(labels):
    return "sentence\tlabel\n" + lines(f"Text {n}.\t{label}" for n, label in enumerate(labels))


@pytest.mark.parametrize("withheld", ["-1", "-1.0", "", "?"])
def test_withheld_labels_are_no_class_and_are_not_scored(withheld, save, stage_file, configure):
    save("glue/train.tsv", labelled([0, 1] * 20)), save("glue/dev.tsv", labelled([0, 1] * 3))
    test = save("glue/test.tsv", labelled([withheld] * 12))
    corpus = stage_file(test.parent, "classification", "data.overlap=keep")
    assert (corpus.labels, corpus.rows) == (("0", "1"), {"train": 36, "validation": 6, "test": 4})
    assert any("test data has no targets" in note for note in corpus.notes)
    assert stage_file(test.parent, "classification", "data.split=[8,1,1]").labels == ("0", "1")
    with pytest.raises(UserError, match="withheld"):
        read_examples(configure("data=file", "task=classification", f"data.path={test}"), corpus.labels)


def test_minus_one_is_a_class_where_training_has_it(save, stage_file):
    save("set/train.tsv", labelled([-1, 1] * 20))
    corpus = stage_file(save("set/test.tsv", labelled([-1] * 12)).parent, "classification")
    assert (corpus.labels, corpus.rows["test"]) == (("-1", "1"), 12)
    assert any(note.startswith("Warning: every test row") for note in corpus.notes)


def test_a_test_file_without_answers_counts_as_missing(save, stage_file, rows):
    save("set/train.jsonl", jsonl({"question": f"{n}?", "answer": "a"} for n in range(20)))
    test = save("set/test.jsonl", jsonl({"question": f"Hidden {n}?", "answer": []} for n in range(5)))
    assert {answer for _, answer in rows(stage_file(test.parent, "qa"))["test"]} == {"a"}


@pytest.mark.parametrize("word", [" anarchism", "无空格的文字没有空格"])
def test_a_corpus_on_one_line_is_read_whole_and_cut_by_characters(word, save, stage_file, rows):
    text = word * 200_000
    splits = rows(stage_file(save("text8", text), "lm"))
    parts = ["".join(piece for (piece,) in splits[split]) for split in SPLITS]
    assert "".join(parts) == text and list(map(len, parts)) == [1_800_000, 100_000, 100_000]
    assert all(len(piece) <= files.PIECE_CHARACTERS for (piece,) in splits["train"])
    assert " " not in word or all(piece.startswith(word) for (piece,) in splits["train"])


BESIDE_INSTRUCTION = {"qa": "question answer", "classification": "text label", "translation": "source target"}


@pytest.mark.parametrize("task", BESIDE_INSTRUCTION)
def test_an_instruction_does_not_displace_the_input(task, save, read):
    header = ",".join(["instruction", *BESIDE_INSTRUCTION[task].split(), "extra"])
    path = save("a.csv", lines([header, *(f"Be brief.,{a},{b},x" for a, b in PAIRS)]))
    assert read(path, task) == read(path, task, "data.target=2") == [(f"Be brief.\n\n{a}", b) for a, b in PAIRS]


def test_copies_of_the_example_and_names_of_origins_are_not_input(save, read):
    records = [{"instruction": a, "output": b, "text": f"### {a} ### {b}", "source": "web"} for a, b in PAIRS]
    chats = [{"prompt": a, "messages": [say("user", a), say("assistant", b)]} for a, b in PAIRS]
    for task in ("summarization", "translation"):
        assert read(save("a.jsonl", jsonl(records)), task) == read(save("b.jsonl", jsonl(chats)), task) == PAIRS


def test_one_instruction_beside_an_unknown_column_is_refused(save, read):
    path = save("a.jsonl", jsonl({"instruction": "Translate.", "en": a, "output": b} for a, b in PAIRS))
    with pytest.raises(UserError, match=r"data.source=instruction\+en"):
        read(path, "translation")


def test_a_system_prompt_is_read_or_reported(save, read, stage_file):
    path = save("a.jsonl", jsonl({"system": "Be brief.", "input": a, "output": b} for a, b in PAIRS))
    assert read(path, "qa") == [(f"Be brief.\n\n{a}", b) for a, b in PAIRS]
    path = save("b.jsonl", jsonl({"system": "online-A", "source": a, "target": b} for a, b in PAIRS))
    assert any("data.source=system+source" in note for note in stage_file(path, "translation").notes)


def save_pairs(save, stem, pairs, languages=("en", "de")):
    for side, language in enumerate(languages):
        save(f"{stem}.{language}", lines(pair[side] for pair in pairs))


def test_aligned_files_are_paired_in_each_folder(save, read, tmp_path):
    save_pairs(save, "set/train/europarl/corpus", PAIRS[:5]), save_pairs(save, "set/train/news/corpus", PAIRS[5:])
    assert read(tmp_path / "set", "translation", "data.source=en") == PAIRS
    assert read(tmp_path / "set", "lm", "data.source=en") == [(f"{a}\n",) for a, _ in PAIRS]
    save_pairs(save, "set/train/web/corpus", PAIRS, ("en", "fr"))
    with pytest.raises(UserError, match="same two sides"):
        read(tmp_path / "set", "translation", "data.source=en")
    (tmp_path / "set/train/web/corpus.fr").unlink()
    with pytest.raises(UserError, match="no aligned file"):
        read(tmp_path / "set", "translation", "data.source=en")


def test_a_raw_copy_beside_aligned_files_is_not_read(save, read, tmp_path):
    save_pairs(save, "set/corpus", PAIRS), save_pairs(save, "set/raw/corpus", [("Raw.", "Roh.")])
    assert read(tmp_path / "set", "translation", "data.source=en") == PAIRS
    assert read(tmp_path / "set", "lm", "data.source=en") == [(f"{a}\n",) for a, _ in PAIRS]
    save("set/corpus.en.xz", lzma.compress(b"Other.\n"))
    with pytest.raises(UserError, match="which file is the source"):
        read(tmp_path / "set", "translation", "data.source=en")


def test_splits_do_not_become_classes_beside_a_stray_file(save, stage_file):
    for n in range(12):
        save(f"set/{('train', 'test', 'unsup')[n % 3]}/{n}.txt", f"Story {n}.")
    with pytest.raises(UserError, match="have no labels"):
        stage_file(save("set/labels.csv", "file,label\n0.txt,a\n").parent, "classification")


def with_stray(save, side, ending, stray, at):
    return save(f"a.{side}", "".join(pair[side] + (stray if n == at else ending) for n, pair in enumerate(PAIRS, 1)))


@pytest.mark.parametrize(
    ("ending", "stray"), [("\r\n", "\n"), ("\r\n", "\r"), ("\n", "\r"), ("\n", "\r\n"), ("\r", "\n")]
)
def test_stray_line_endings_that_allow_two_pairings_are_refused(ending, stray, save, read):
    source, target = with_stray(save, 0, ending, stray, 3), with_stray(save, 1, ending, stray, 9)
    with pytest.raises(UserError, match=r"a\.0 has .* in line 3, and .*a\.1 has .* in line 9"):
        read(source, "translation", f"data.target_path={target}")


def test_a_bare_line_feed_in_both_files_or_in_one(save, read):
    source, target = (with_stray(save, side, "\r\n", "\n", 3) for side in (0, 1))
    assert read(source, "translation", f"data.target_path={target}") == PAIRS
    with pytest.raises(UserError, match=r"not aligned.*line feed \(LF\) in line 3"):
        read(source, "translation", f"data.target_path={with_stray(save, 1, chr(10), '', 0)}")


def test_a_plain_answer_among_written_lists(save, read):
    path = save("a.tsv", "question\tanswer\nOne?\t['A', 'B']\nTwo?\tParis\nThree?\t['C']\n")
    assert read(path, "qa") == [("One?", "A", ["B"]), ("Two?", "Paris", None), ("Three?", "C", None)]


def test_unanswerable_questions_are_reported_as_such(save, stage_file):
    path = save("a.jsonl", jsonl({"question": f"{n}?", "answers": {"text": ["a"] * (n % 2)}} for n in range(40)))
    notes = " ".join(stage_file(path, "qa").notes)
    assert "kept 20 rows with an empty list of answers" in notes
    assert "one side empty" not in notes


@pytest.mark.parametrize("trained", [[0, 1, 2], [0, 1, 2, -1]])
def test_withheld_labels_with_chosen_classes(trained, save, stage_file):
    save("set/train.tsv", labelled(trained * 10))
    folder = save("set/test.tsv", labelled([-1] * 12)).parent
    corpus = stage_file(folder, "classification", "data.classes=[0,1,2]")
    assert corpus.rows == {"train": 24, "validation": 3, "test": 3}
    assert any("test data has no targets" in note for note in corpus.notes)
