import html
import re
import shlex
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

import attnlab
from attnlab.inference.predictor import Predictor
from attnlab.messages import invocation
from attnlab.runs.composer import compose_run
from attnlab.tasks.base import Prediction
from attnlab.tasks.probes import NO_MAPS
from fake_runs import FakeOutputs
from tiny import ROOT, TINY

AppTest = pytest.importorskip("streamlit.testing.v1", reason="needs the chat extra").AppTest
_plugin_versions = pytest.importorskip("attnlab.app.loading")._plugin_versions
PAGE = Path(attnlab.__file__).parent / "app" / "page.py"
QUESTION = "is 7 even or odd?"
pytestmark = pytest.mark.slow


@pytest.fixture
def open_page(runs, outputs, monkeypatch):
    def start(run=None, folder=outputs, *options):
        monkeypatch.setattr(sys, "argv", ["page.py", f"--output-dir={folder}", *options, *([str(run)] if run else [])])
        page = AppTest.from_file(str(PAGE), default_timeout=60).run()
        assert not page.exception
        return page

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on a busy machine, threads of so small a model only wait for each other
    yield start
    torch.set_num_threads(threads)


def say(page, text):
    page.chat_input[0].set_value(text).run()
    assert not page.exception


def replies(page):
    return [message.text[0].value.strip("…").strip() for message in page.chat_message if message.name == "assistant"]


def drawn_maps(page):
    """For each map: its queries, its keys and its weights."""
    bodies = [each.proto.body for each in page.get("html") if each.proto.body.startswith('<div class="attention"')]
    return [
        (
            [html.unescape(token) for token in re.findall('"row">(.*?)</th>', body)],
            [html.unescape(token) for token in re.findall("<span.*?>(.*?)</span>", body)],
            np.array(re.findall('title="(.*?)"', body), dtype=float),
        )
        for body in bodies
    ]


def test_without_runs_it_shows_the_command_that_makes_one_there(open_page, tmp_path):
    page = open_page(folder=tmp_path / "my runs")
    arguments = shlex.split(page.code[0].value.removeprefix(invocation("train")))
    assert compose_run(arguments).output_dir == str(tmp_path / "my runs")
    assert not page.chat_input


def test_the_latest_run_is_chosen_unless_one_is_named(open_page, runs):
    assert open_page().selectbox("run").value == runs["qa"].folder
    named = open_page(runs["sin"].folder).selectbox("run")
    assert named.value == runs["sin"].folder
    assert named.options[0] == "translation on pairs: pe=sin"
    assert {"translation on pairs: pe=none", "qa on pairs"} < set(named.options) and len(named.options) == len(runs)


def test_each_run_starts_with_its_own_decoding(open_page, runs):
    page = open_page(runs["lstm"].folder)
    page.selectbox("other").set_value(runs["qa"].folder)
    say(page, QUESTION)
    assert replies(page) == [runs[name].predict(QUESTION).strip() for name in ("lstm", "qa")]
    assert [page.chat_message[at].caption[0].value.split(" · ")[0] for at in (1, 2)] == [
        "temperature 0.7, seed 0",
        "beam 3",
    ]


def test_blank_input_gets_no_reply_and_unknown_characters_get_a_warning(open_page, runs):
    page = open_page(runs["lstm"].folder)
    say(page, "  ")
    assert not page.chat_message and "blank" in page.info[0].value
    say(page, "is 猫 odd?")
    assert "outside the vocabulary" in page.chat_message[1].text[1].value


def test_a_run_that_is_removed_stays_chosen_and_is_reported(open_page, runs, tmp_path):
    copies = [shutil.copytree(runs[name].folder, tmp_path / "runs" / name) for name in ("sin", "none")]
    page = open_page(folder=tmp_path)
    assert page.selectbox("run").value == copies[1]
    shutil.rmtree(copies[1])
    assert page.run().error and f"{copies[1]} was removed" in page.text[-1].value
    say(page, QUESTION)
    assert replies(page) == [""] and "was removed" in page.chat_message[1].text[1].value


@pytest.mark.parametrize("kind", ["qa", "lstm", "sin"])
def test_the_history_is_shown_and_not_fed_to_the_model(open_page, runs, kind):
    page, texts = open_page(runs[kind].folder), ["is 12 even", QUESTION]
    page.radio("method").set_value("top-p").run()
    for text in texts:
        say(page, text)
    assert replies(page) == [runs[kind].predict(text, top_p=0.9, temperature=0.8).strip() for text in texts]
    page.sidebar.button[0].click().run()
    assert not page.chat_message


def test_the_controls_decide_the_decoding(open_page, runs):
    run = runs["qa"]
    page = open_page(run.folder)
    page.number_input("longest").set_value(6)
    page.radio("method").set_value("greedy")
    say(page, QUESTION)
    page.radio("method").set_value("top-p").run()
    page.slider("top_p").set_value(0.5)
    page.slider("temperature").set_value(1.5)
    page.number_input("seed").set_value(3)
    say(page, QUESTION)
    page.radio("method").set_value("beam").run()
    say(page, QUESTION)
    page.selectbox("run").set_value(runs["classifier"].folder).run()
    page.selectbox("run").set_value(run.folder).run()
    page.radio("method").set_value("top-p").run()
    page.button("again").click().run()
    sampling = {"top_p": 0.5, "temperature": 1.5, "seed": 3}
    asked = [{"beam": 1}, sampling, {"beam": 4}, sampling]
    assert replies(page) == [run.predict(QUESTION, max_new_tokens=6, **each) for each in asked]
    assert replies(page)[0] != replies(page)[1]


def test_a_reply_that_breaks_off_keeps_what_was_streamed(open_page, monkeypatch):
    def stream(*_):
        yield Prediction("half")
        raise attnlab.UserError("No more.")

    monkeypatch.setattr(Predictor, "stream", stream)
    page = open_page()
    say(page, QUESTION)
    assert [each.value for each in page.chat_message[1].text] == ["half", "Error: No more."]
    assert page.run().chat_message[1].caption[0].value.endswith("stopped")


def test_a_classifier_shows_probabilities_and_markup_stays_text(open_page, runs):
    page, text = open_page(runs["classifier"].folder), "![x](y.png) <i>7</i>"
    say(page, text)
    assert not page.radio
    assert page.chat_message[0].text[0].value == text
    assert replies(page) == [runs["classifier"].predict(text)]
    for label, probability in runs["classifier"].probabilities([text])[0].items():
        assert f">{html.escape(label)}</th><td>{probability:.3f}<" in page.chat_message[1].get("html")[1].proto.body
    assert not page.markdown


def test_two_runs_answer_side_by_side_and_any_head_is_drawn(open_page, runs):
    page = open_page(runs["sin"].folder)
    page.selectbox("other").set_value(runs["none"].folder)
    page.number_input("longest").set_value(5)
    say(page, QUESTION)
    assert replies(page) == [runs[name].predict(QUESTION, max_new_tokens=5) for name in ("sin", "none")]
    page.toggle("attention").set_value(True).run()
    page.selectbox("kind_1").set_value("encoder")
    page.selectbox("layer_1").set_value("2")
    page.selectbox("head_1").set_value(3).run()
    expected = Predictor(runs["none"].folder).attention(QUESTION, Prediction(""))["encoder"].weights
    np.testing.assert_allclose(drawn_maps(page)[1][2], expected[1, 2].ravel(), atol=6e-4)

    page.selectbox("other").set_value(runs["lstm"].folder)
    say(page, QUESTION)
    assert NO_MAPS in [each.value for each in page.text]


def test_the_map_has_the_tokens_that_were_generated_and_a_long_one_comes_in_parts(open_page, runs):
    page, predictor = open_page(runs["qa"].folder), Predictor(runs["qa"].folder)
    page.radio("method").set_value("top-p").run()
    page.slider("temperature").set_value(2.0)
    page.number_input("longest").set_value(7)
    say(page, QUESTION)
    page.toggle("attention").set_value(True).run()
    (sampled,) = predictor.predict(
        [QUESTION], predictor.decoding({"top_p": 0.9, "temperature": 2, "max_new_tokens": 7})
    )
    tokenizer, ((queries, keys, _),) = predictor.task.tokenizer, drawn_maps(page)
    assert len(sampled.ids) == 7 != len(tokenizer.encode([sampled.text])[0])
    assert (
        queries == keys == [*tokenizer.pieces(tokenizer.encode([QUESTION])[0]), "[SEP]", *tokenizer.pieces(sampled.ids)]
    )

    with mock.patch("attnlab.app.attention_view.MOST_CELLS", 4 * len(keys)):
        page.run().selectbox("rows_0").set_value("5 to 8").run()
    assert drawn_maps(page)[0][:2] == (queries[4:8], keys)


def test_a_long_input_is_cut_with_a_warning(open_page):
    page = open_page()
    say(page, QUESTION * 20)
    assert "cut to their first 16 tokens" in page.chat_message[1].text[1].value


def test_a_damaged_run_is_named_and_another_can_be_chosen(open_page, runs, tmp_path):
    weights = shutil.copytree(runs["qa"].folder, tmp_path / "copy") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:100])
    page = open_page(weights.parent)
    assert page.error and f"{weights} is truncated" in page.text[-1].value
    page.selectbox("run").set_value(runs["qa"].folder).run()
    assert page.chat_input and not page.error


@pytest.mark.parametrize("method", ["greedy", "beam"])
def test_a_reply_that_was_cut_says_so(open_page, runs, monkeypatch, method):
    monkeypatch.setattr("attnlab.tasks.answering.Answering.banned", property(lambda task: [task.tokenizer.end]))
    page = open_page(runs["sin"].folder)
    page.radio("method").set_value(method)
    page.number_input("longest").set_value(3)
    say(page, QUESTION)
    assert page.chat_message[1].text[0].value.endswith("…")
    assert page.chat_message[1].caption[0].value.endswith("cut at the limit of 3 tokens")


@pytest.mark.parametrize("tokenizer", ["bpe", "word"])
def test_a_continuation_keeps_its_leading_space(open_page, tmp_path, monkeypatch, tokenizer):
    def continuation(task, *_):
        return task.tokenizer.encode(["the dog"])[0][len(task.tokenizer.encode(["the"])[0]) :]

    (tmp_path / "text.txt").write_text("".join(f"the dog is {age}\n" for age in range(300)), encoding="utf-8")
    data = ["task=lm", "data=file", f"data.path={tmp_path / 'text.txt'}", "data.max_length=8"]
    run = attnlab.train([*TINY, *data, f"data.tokenizer={tokenizer}", f"output_dir={tmp_path}"])
    monkeypatch.setattr("attnlab.tasks.lm.LanguageModelling.continuation", continuation)
    page = open_page(run.folder)
    say(page, "the")
    assert page.chat_message[1].text[0].value == "… dog"


def test_a_trial_run_does_not_name_the_others(open_page, tmp_path):
    outputs = FakeOutputs(tmp_path)
    sin, none = outputs.run(), outputs.run(settings={"model.pe": "none"})
    outputs.run(settings={"data.limit_eval": 8, "model.d_ff": 8, "model.d_model": 8, "train.max_steps": 2})
    page = open_page(sin, tmp_path)
    assert page.selectbox("run").options[0] == "translation on grammar: pe=sin"
    outputs.run(settings={"model.layers": 1})
    page.selectbox("other").set_value(none)
    say(page, QUESTION)
    labels = [message.get("html")[0].proto.body for message in page.chat_message[1:]]
    assert "grammar: pe=sin<" in labels[0] and "grammar: pe=none<" in labels[1]


def test_a_plugin_can_be_edited_and_trained_again_while_the_page_is_open(open_page, tmp_path):
    plugin = Path(shutil.copy(ROOT / "examples" / "looped.py", tmp_path))
    arguments = [*TINY, f"plugins={plugin}", "model.stack=looped", f"output_dir={tmp_path}"]
    first = attnlab.train(arguments)
    expected = [first.predict(QUESTION)]
    _plugin_versions.clear()
    page = open_page(first.folder, tmp_path, f"--plugins={plugin}")
    plugin.write_text(plugin.read_text(encoding="utf-8").replace("return x", "return -x"), encoding="utf-8")
    second = attnlab.train(arguments)
    expected.append(second.predict(QUESTION))
    page.run().selectbox("other").set_value(second.folder)
    say(page, QUESTION)
    page.toggle("attention").set_value(True).run()
    _plugin_versions.clear()
    assert not page.error and replies(page) == expected
    assert page.selectbox("layer_1").options == ["1", "1 (2)"]
