"""The built-in corpora. The German here is checked against forms and rules written out independently."""

import re
from collections import defaultdict

import pytest

from attnlab.data.corpus import stage_corpus
from attnlab.data.sources import lexicon
from attnlab.data.sources.grammar import Grammar, conjugate, decline, generate
from attnlab.files import digest

NOUNS = {noun.english: noun for noun in lexicon.PEOPLE + lexicon.ANIMALS + lexicon.THINGS}
VERBS = {verb.english: verb for verb in lexicon.VERBS}


@pytest.fixture(scope="module")
def splits():
    return generate()


@pytest.mark.parametrize(
    ("stem", "noun", "plural", "forms"),
    [
        ("d", "man", False, "der alte Mann, den alten Mann, dem alten Mann, des alten Mannes"),
        ("ein", "boy", False, "ein alter Junge, einen alten Jungen, einem alten Jungen, eines alten Jungen"),
        ("mein", "cat", False, "meine alte Katze, meine alte Katze, meiner alten Katze, meiner alten Katze"),
        ("unser", "book", False, "unser altes Buch, unser altes Buch, unserem alten Buch, unseres alten Buches"),
        ("jed", "child", False, "jedes alte Kind, jedes alte Kind, jedem alten Kind, jedes alten Kindes"),
        ("dies", "dog", True, "diese alten Hunde, diese alten Hunde, diesen alten Hunden, dieser alten Hunde"),
        ("d", "car", True, "die alten Autos, die alten Autos, den alten Autos, der alten Autos"),
        ("zwei", "woman", True, "zwei alte Frauen, zwei alte Frauen, zwei alten Frauen, zwei alter Frauen"),
    ],
)
def test_declension(stem, noun, plural, forms):
    phrases = [decline(("", stem), ("old", "alt"), NOUNS[noun], case, plural) for case in ("nom", "acc", "dat", "gen")]
    assert ", ".join(german for _, german in phrases) == forms


@pytest.mark.parametrize(
    ("verb", "auxiliary", "orders"),
    [
        ("call", "present", "er ruft uns an, ruft er uns an, er uns anruft"),
        ("call", "perfect", "er hat uns angerufen, hat er uns angerufen, er uns angerufen hat"),
        ("follow", "perfect", "er ist uns gefolgt, ist er uns gefolgt, er uns gefolgt ist"),
        ("invite", lexicon.MODALS[1], "er kann uns einladen, kann er uns einladen, er uns einladen kann"),
    ],
)
def test_word_order(verb, auxiliary, orders):
    clause = conjugate(("he", "er"), False, VERBS[verb], ("us", "uns"), auxiliary)
    assert (
        " ".join(f"{clause.verb_second()}, {clause.inverted()}, {clause.verb_final()}".split()).replace(" ,", ",")
        == orders
    )


def test_subordinate_clauses_end_in_a_finite_verb(splits):
    finite = {form for verb in lexicon.VERBS for form in (verb.third, verb.infinitive.replace("|", ""))}
    finite |= {"anruft", "einlädt", "angreift", "hat", "haben", "ist", "sind"}
    finite |= {form for modal in lexicon.MODALS for form in modal[2:]}
    endings = [re.search(r", (?:dass|weil|wenn|obwohl) [^,]* (\w+)\.$", german) for _, german in splits["train"]]
    assert sum(map(bool, endings)) > 2000
    assert {match[1] for match in endings if match} <= finite


def test_no_sentence_is_in_two_splits_and_the_corpus_never_changes(splits):
    assert {split: len(pairs) for split, pairs in splits.items()} == {"train": 20_000, "validation": 500, "test": 500}
    assert len({english for pairs in splits.values() for english, _ in pairs}) == 21_000
    assert not {german for _, german in splits["test"]} & {german for _, german in splits["train"]}
    assert digest(splits) == "faaa7cd2debf1fdb"  # equal on every Python; a deliberate change of the grammar changes it


@pytest.mark.slow
def test_a_source_has_one_translation_and_its_bag_of_words_has_several(monkeypatch):
    for name in ("PEOPLE", "ANIMALS", "THINGS", "VERBS", "SINGULAR_DETERMINERS", "PLURAL_DETERMINERS", "PLACES"):
        monkeypatch.setattr(lexicon, name, getattr(lexicon, name)[:2])  # so few words that sentences recur
    grammar, by_sentence, by_bag = Grammar(seed=1), defaultdict(list), defaultdict(set)
    for english, german in (grammar.sentence() for _ in range(15_000)):
        by_sentence[english].append(german)
        by_bag[tuple(sorted(re.findall(r"\w+", english.lower())))].add(german)
    assert sum(len(found) > 1 for found in by_sentence.values()) > 50
    assert all(len(set(found)) == 1 for found in by_sentence.values())
    assert sum(len(found) > 1 for found in by_bag.values()) > 50


def test_pydoc_holds_out_text_that_is_not_in_training(configure, rows):
    splits = rows(stage_corpus(configure("data=pydoc")))
    training = set(splits["train"])
    prose = [row for row in splits["test"] if len(row[0]) > 50]
    assert len(training) > 3000 and sum(row in training for row in prose) < 0.05 * len(prose)
