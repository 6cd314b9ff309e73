import gzip

import pytest

from attnlab.metrics.overlap import exact_match, rouge_1, rouge_2, rouge_l, token_f1
from attnlab.metrics.tokenized_bleu import moses_tokenized
from attnlab.tasks.base import Evaluation
from attnlab.tasks.translation import score_translations
from tiny import trainer


@pytest.mark.slow
@pytest.mark.parametrize(("system", "bleu", "chrf"), [("online-B", 26.7, 56.3), ("online-F", 15.5, 49.3)])
def test_bleu_and_chrf_equal_the_published_wmt17_scores(corpora, system, bleu, chrf):
    paths = (corpora / "wmt17_en_de_outputs" / name for name in (f"system.{system}.de.gz", "test.de.gz"))
    evaluation = Evaluation({}, *(gzip.decompress(path.read_bytes()).decode().split("\n")[:-1] for path in paths))
    score_translations(evaluation, "de", lowercase=False)
    assert (round(evaluation.metrics["bleu"], 1), round(evaluation.metrics["chrf"], 1)) == (bleu, chrf)
    assert evaluation.metrics["bleu_lowercase"] > evaluation.metrics["bleu"]


def test_moses_gives_as_much_text_as_multi30ks_own_tokenised_file(corpora):
    lines = gzip.decompress((corpora / "multi30k_en_de" / "test.de.gz").read_bytes()).decode().splitlines()
    assert sum(len(moses_tokenized(line, "de")) + 1 for line in lines) == 70_777  # test_2016_flickr.lc.norm.tok.de


@pytest.mark.slow
def test_tokenized_bleu_counts_the_tokens_of_moses(outputs):
    # Moses keeps the abbreviation and the hyphen, and makes the quotes alike: 7 tokens, of which the last differs.
    evaluation = Evaluation({}, ["„Hunde“ bzw. 3-jährige Katzen."], ['"hunde" bzw. 3-jährige katzen!'])
    trainer(outputs, "data.lowercase=true").task.score(evaluation)
    assert evaluation.metrics["tokenized_bleu"] == pytest.approx(100 * (6 / 7 * 5 / 6 * 4 / 5 * 3 / 4) ** 0.25)
    assert "moses:de" in evaluation.signatures["tokenized_bleu"]


@pytest.mark.parametrize(
    ("overrides", "is_reported"),
    [
        ([], False),
        (["data.lowercase=true", "data.target_language=zh"], False),
        (["data.lowercase=true", "data.target_language=Klingon"], True),
    ],
)
def test_tokenized_bleu_is_for_lower_cased_runs_in_languages_with_spaces(outputs, overrides, is_reported):
    evaluation = Evaluation({}, ["a b c d"], ["a b c d"])
    trainer(outputs, *overrides).task.score(evaluation)
    assert evaluation.metrics.get("tokenized_bleu") == (pytest.approx(100) if is_reported else None)


@pytest.mark.parametrize(("language", "tokenizer"), [("zh", "zh"), ("Chinese", "char"), (None, "char")])
def test_text_without_spaces_is_scored_by_the_character(language, tokenizer):
    evaluation = Evaluation({}, ["今天天气很好啊"], ["今天天气很好吗"])
    score_translations(evaluation, language, lowercase=False)
    assert evaluation.metrics["bleu"] == pytest.approx(100 * (6 / 7 * 5 / 6 * 4 / 5 * 3 / 4) ** 0.25)
    assert f"tok:{tokenizer}" in evaluation.signatures["bleu"]


@pytest.mark.parametrize(
    ("prediction", "reference", "wanted"),
    [
        ("police kill the gunman", "Police killed the gunman.", (3 / 4, 1 / 3, 3 / 4)),  # the examples in Lin 2004
        ("the gunman kill police", "police killed the gunman", (3 / 4, 1 / 3, 2 / 4)),
        ("the the the", "the cat", (2 / 5, 0, 2 / 5)),
        ("我爱北京", "我爱南京", (3 / 4, 1 / 3, 3 / 4)),
        ("schön früh", "schon früh", (1 / 2, 0, 1 / 2)),
        ("नमस्ते दुनिया", "नमस्ते दुनिया", (1, 1, 1)),
        ("", "anything", (0, 0, 0)),
    ],
)
def test_rouge(prediction, reference, wanted):
    assert [each([prediction], [reference]) / 100 for each in (rouge_1, rouge_2, rouge_l)] == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("prediction", "reference", "wanted"),
    [("The U.S.A.!", "usa", (1, 1)), ("New York", "New York City", (0, 0.8)), ("", "A", (0, 0)), ("+", "-", (0, 0))],
)
def test_exact_match_and_token_f1(prediction, reference, wanted):
    assert tuple(each([prediction], [reference]) for each in (exact_match, token_f1)) == pytest.approx(wanted)
