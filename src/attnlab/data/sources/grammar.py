"""The built-in corpus `grammar`: English sentences, each with the one German translation that these rules give.

English marks who does what to whom by word order alone, and German by case, so a model without positions must guess.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from attnlab.config.data import DataConfig
from attnlab.data.sources import lexicon
from attnlab.data.sources.lexicon import Noun, Verb
from attnlab.registry import register

SIZES = {"test": 500, "validation": 500, "train": 20_000}
ENGLISH_WORDS = range(8, 19)

Item = TypeVar("Item")
Pair = tuple[str, str]  # English, German


@cache
def generate() -> dict[str, list[Pair]]:
    """The three splits. No English sentence occurs twice."""
    grammar = Grammar(seed=0)
    pairs: dict[str, str] = {}
    while len(pairs) < sum(SIZES.values()):
        english, german = grammar.sentence()
        if len(english.split()) in ENGLISH_WORDS:
            pairs[english] = german
    rest = iter(pairs.items())
    return {split: [next(rest) for _ in range(size)] for split, size in SIZES.items()}


@dataclass(frozen=True)
class Clause:
    """An English clause, and the German parts whose order depends on where the clause stands."""

    english: str
    subject: str
    finite: str  # the verb that agrees with the subject
    middle: str  # adverb, place, objects
    prefix: str = ""  # of a separable finite verb
    nonfinite: str = ""  # an infinitive or a participle

    def verb_second(self) -> str:
        return f"{self.subject} {self.finite} {self.middle} {self.prefix} {self.nonfinite}"

    def inverted(self) -> str:
        """After something else has taken the first place."""
        return f"{self.finite} {self.subject} {self.middle} {self.prefix} {self.nonfinite}"

    def verb_final(self) -> str:
        return f"{self.subject} {self.middle} {self.nonfinite} {self.prefix}{self.finite}"


class Grammar:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed).random  # the one method that Python keeps equal across versions

    def pick(self, options: Sequence[Item]) -> Item:
        """Earlier options are likelier, as in real text."""
        draw = self.random()
        return options[int(len(options) * draw * (draw + 1) / 2)]

    def sentence(self) -> Pair:
        form = self.random()
        if form < 0.25:
            main = self.clause(rich=True)
            english, german = main.english, main.verb_second()
        elif form < 0.45:
            main, (opening, translated) = self.clause(), self.pick([*lexicon.ADVERBS, *lexicon.PLACES])
            english, german = f"{opening} {main.english}", f"{translated} {main.inverted()}"
        elif form < 0.6:
            plural, reported = self.random() < 0.3, self.clause(rich=True)
            speaker, verb = self.noun_phrase(self.noun("person"), "nom", plural), self.pick(lexicon.REPORTING_VERBS)
            english = f"{speaker[0]} {verb[plural]} that {reported.english}"
            german = f"{speaker[1]} {verb[2 + plural]}, dass {reported.verb_final()}"
        else:
            main, minor = self.clause(), self.clause()
            conjunction, translated = self.pick(lexicon.CONJUNCTIONS)
            if form < 0.8:
                english = f"{main.english} {conjunction} {minor.english}"
                german = f"{main.verb_second()}, {translated} {minor.verb_final()}"
            else:
                english = f"{conjunction} {minor.english}, {main.english}"
                german = f"{translated} {minor.verb_final()}, {main.inverted()}"
        return _written(english), _written(german)

    def clause(self, rich: bool = False) -> Clause:
        """A rich clause may also have an adverb and a place."""
        verb, plural = self.pick(lexicon.VERBS), self.random() < 0.3
        noun = self.noun("being" if verb.objects.endswith("being") else "person")
        english, german = self.noun_phrase(noun, "nom", plural)
        if self.random() < 0.2:
            relative = self.relative_clause(noun, plural)
            english, german = f"{english} {relative[0]}", f"{german}, {relative[1]},"
        objects = self.objects(verb)
        place = self.pick(lexicon.PLACES) if rich and self.random() < 0.4 else ("", "")
        adverb = self.pick(lexicon.ADVERBS) if rich and self.random() < 0.4 else ("", "")
        rest = f"{objects[0]} {place[0]} {adverb[0]}", f"{adverb[1]} {place[1]} {objects[1]}"
        return conjugate((english, german), plural, verb, rest, self.auxiliary())

    def auxiliary(self) -> Sequence[str] | str:
        """A modal verb, "perfect" or "present"."""
        tense = self.random()
        if tense < 0.5:
            return "present"
        if tense < 0.75:
            return "perfect"
        return self.pick(lexicon.MODALS)

    def relative_clause(self, noun: Noun, plural: bool) -> Pair:
        """Either "that sees the dog" or "that the dog sees": the same words, told apart by their order."""
        verb = self.pick([verb for verb in lexicon.VERBS if verb.objects.endswith("being")])
        gender = "p" if plural else noun.gender
        if self.random() < 0.5:
            pronoun = _form(lexicon.RELATIVE_PRONOUNS, "nom", gender)
            clause = conjugate(("that", pronoun), plural, verb, self.objects(verb), self.auxiliary())
            return clause.english, clause.verb_final()
        pronoun, plural = _form(lexicon.RELATIVE_PRONOUNS, verb.objects[:3], gender), self.random() < 0.3
        clause = conjugate(self.noun_phrase(self.noun("being"), "nom", plural), plural, verb, ("", ""), "present")
        return f"that {clause.english}", f"{pronoun} {clause.verb_final()}"

    def objects(self, verb: Verb) -> Pair:
        phrases = []
        for case, kind in (slot.split("-") for slot in verb.objects.split("+")):
            noun = self.noun(kind)
            phrases.append(self.noun_phrase(noun, case, plural=self.random() < 0.3))
            if noun not in lexicon.PEOPLE and phrases[-1][0].startswith("the ") and self.random() < 0.4:
                owner = self.noun_phrase(self.noun("person"), "gen", plural=self.random() < 0.3)
                phrases.append((f"of {owner[0]}", owner[1]))
        english, german = zip(*phrases, strict=True)
        return " ".join(english), " ".join(german)

    def noun(self, kind: str) -> Noun:
        if kind == "thing":
            return self.pick(lexicon.THINGS)
        return self.pick(lexicon.ANIMALS if kind == "being" and self.random() < 0.4 else lexicon.PEOPLE)

    def noun_phrase(self, noun: Noun, case: str, plural: bool) -> Pair:
        determiners = lexicon.PLURAL_DETERMINERS if plural else lexicon.SINGULAR_DETERMINERS
        determiner = self.pick(determiners[:2] if case == "gen" else determiners)
        fitting = lexicon.THING_ADJECTIVES if noun in lexicon.THINGS else lexicon.BEING_ADJECTIVES
        adjective = self.pick(self.pick([lexicon.ADJECTIVES, fitting])) if self.random() < 0.45 else None
        return decline(determiner, adjective, noun, case, plural)


def decline(determiner: Sequence[str], adjective: Sequence[str] | None, noun: Noun, case: str, plural: bool) -> Pair:
    """A noun phrase. Its case shows once: on the determiner or, where that has no ending, on the adjective."""
    gender = "p" if plural else noun.gender
    english, stem = determiner
    strong = _form(lexicon.STRONG_ENDINGS, case, gender)
    bare = stem in ("zwei", "drei") or (
        stem in ("ein", "mein", "unser") and (case, gender) in (("nom", "m"), ("nom", "n"), ("acc", "n"))
    )
    if stem == "d":
        german = _form(lexicon.ARTICLES, case, gender)
    elif bare:
        german = stem
    else:
        german = stem + strong
    words = noun.english_plural if plural else noun.english
    if adjective:
        words = f"{adjective[0]} {words}"
        german += f" {adjective[1]}{strong if bare else _form(lexicon.WEAK_ENDINGS, case, gender)}"
    if plural:
        form = noun.plural + ("n" if case == "dat" and noun.plural[-1] not in "ns" else "")
    else:  # weak masculine nouns, such as Junge, have their -n in every case but the nominative
        weak = gender == "m" and noun.genitive.endswith("n")
        form = noun.genitive if case == "gen" or (weak and case != "nom") else noun.singular
    return f"{'an' if english == 'a' and words[0] in 'aeiou' else english} {words}", f"{german} {form}"


def conjugate(subject: Pair, plural: bool, verb: Verb, rest: Pair, auxiliary: Sequence[str] | str) -> Clause:
    prefix, _, stem = verb.infinitive.rpartition("|")
    if auxiliary == "present":
        english, finite = (verb.english, stem) if plural else (verb.english_third, verb.third)
        return Clause(f"{subject[0]} {english} {rest[0]}", subject[1], finite, rest[1], prefix=prefix)
    if auxiliary == "perfect":
        auxiliary = ("has", "have", *(("ist", "sind") if stem in lexicon.PERFECT_WITH_SEIN else ("hat", "haben")))
        english, nonfinite = verb.english_participle, verb.participle
    else:
        english, nonfinite = verb.english, prefix + stem
    english = f"{subject[0]} {auxiliary[plural]} {english} {rest[0]}"
    return Clause(english, subject[1], auxiliary[2 + plural], rest[1], nonfinite=nonfinite)


def _form(table: dict[str, str], case: str, gender: str) -> str:
    return table[case].split()[lexicon.GENDERS.index(gender)]


def _written(words: str) -> str:
    text = " ".join(words.split()).replace(" ,", ",")
    return f"{text[0].upper()}{text[1:]}."


@register("data", "grammar")
def grammar(split: str, config: DataConfig) -> list[tuple[str, ...]]:
    return [pair[:: -1 if config.source == "de" else 1] for pair in generate()[split]]
