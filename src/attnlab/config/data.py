"""The `data.` keys, and the catalogue entry that a file in conf/data/ keeps under `corpus:`."""

from dataclasses import dataclass, field
from typing import ClassVar

from attnlab.config.setting import Section, When, for_parts, setting, wanted_by
from attnlab.registry import Part

PAIRS = for_parts("task", lambda task: Columns.of(task).has_target_text)
HAS_VOCABULARY_LIMIT = When("data.tokenizer=bpe or word", lambda run: run.data.tokenizer != "char")
WORDS = When("data.tokenizer=word", lambda run: run.data.tokenizer == "word")
LABELLED = for_parts("task", lambda task: task.trait("labelled"))
FROM_HUB = When("data=hub", lambda run: run.corpus.kind == "hub")
HAS_LENGTH = for_parts("data", lambda part: "data.length" in part.trait("keys", ()) or not part.is_builtin)
AT_LENGTHS = When(
    "generated data with task=diagnostic",
    lambda run: HAS_LENGTH.holds(run) and wanted_by("task", "data.eval_lengths").holds(run),
)
DROPS_MERGES = When(
    "data.tokenizer=bpe with task=translation or summarization",
    lambda run: run.data.tokenizer == "bpe" and wanted_by("task", "data.bpe_dropout").holds(run),
)
DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|"}


@dataclass(frozen=True)
class DataConfig(Section):
    prefix: ClassVar[str] = "data."

    # Which text is read
    name: str = setting("grammar", "The corpus's name in tables and run ids; with `data=hub`, the data set's id")
    tasks: tuple[str, ...] = setting((), "Tasks that the corpus serves, the usual one first", identity=False)
    root: str | None = setting(None, "Folder of local corpora. Null: $ATTNLAB_DATA, else `data`", identity=False)
    path: str | None = setting(None, "A file, or a folder of splits", identity=False)
    target_path: str | None = setting(None, "A text file whose lines answer those of `path`", identity=False)
    hub_config: str | None = setting(None, "The data set's configuration, where it has several", when=FROM_HUB)
    revision: str | None = setting(None, "The data set's branch or commit", when=FROM_HUB)
    source: int | str | None = setting(None, "Input column or language, by name or 0-based number; `a+b` joins two")
    target: int | str | None = setting(None, "Output column or language, by name or 0-based number")
    encoding: str = setting("utf-8-sig", "Text encoding of the files", identity=False)
    header: bool | None = setting(None, "Whether the first row names the columns", identity=False)
    skip_rows: int = setting(0, "Rows to leave out at the top, such as a title", at_least=0, identity=False)
    delimiter: str | None = setting(None, "Between cells. Null: from the file", choices=DELIMITERS, identity=False)
    quoted: bool | None = setting(None, "Whether quotes enclose cells. Null: from the file", identity=False)
    sheet: str | None = setting(None, "The sheet to read, in a workbook with several", identity=False)
    label_case: str | None = setting(
        None, "For labels that differ only in case", choices=("merge", "keep"), when=LABELLED, identity=False
    )
    split: tuple[float, ...] | None = setting(
        None, "Train, validation and test shares; pools and splits again", above=0
    )
    classes: tuple[str, ...] | None = setting(None, "Keep only these labels", when=LABELLED)
    length: int = setting(
        8, "Longest generated example in training, and the length of test examples", at_least=1, at_most=2048,
        when=HAS_LENGTH,
    )  # fmt: skip
    limit_train: int | None = setting(None, "Use at most this many training rows", at_least=1)
    limit_eval: int | None = setting(None, "Use at most this many validation rows, and test rows", at_least=1)

    # How text becomes tokens
    tokenizer: str = setting("bpe", "Learnt from the training split", choices=("bpe", "word", "char"))
    vocab_size: int = setting(
        8000, "Most tokens, special ones included", at_least=8, at_most=1_000_000, when=HAS_VOCABULARY_LIMIT
    )
    word_pattern: str | None = setting(None, "Regular expression of a word. Null: words and punctuation", when=WORDS)
    bpe_dropout: float = setting(
        0.0, "Chance that a merge is skipped when a training text is cut", at_least=0, below=1, when=DROPS_MERGES
    )
    lowercase: bool = setting(False, "Lower-case all text, and score without case")
    max_length: int = setting(128, "Input tokens kept; a language model's context", at_least=1, at_most=65_536)
    max_target_length: int | None = setting(
        None, "Target tokens kept in training. Null: `max_length`", at_least=1, at_most=65_536, when=PAIRS
    )

    # What is scored
    target_language: str | None = setting(
        None,
        "Such as `de`, `zh` or `ja`; selects BLEU's tokenizer. Null: from the data",
        when=wanted_by("task", "data.target_language"),
    )
    mask_rate: float = setting(
        0.15, "Share of tokens to predict", above=0, below=1, when=wanted_by("task", "data.mask_rate")
    )
    loss_on: str = setting(
        "answer", "Tokens in the loss", choices=("answer", "all"), when=wanted_by("task", "data.loss_on")
    )
    eval_contexts: tuple[int, ...] = setting(
        (),
        "Further context lengths to score at",
        at_least=1,
        at_most=65_536,
        when=wanted_by("task", "data.eval_contexts"),
    )
    eval_lengths: tuple[int, ...] = setting(
        (), "Further values of `length` to score at", at_least=1, at_most=2048, when=AT_LENGTHS
    )

    @property
    def target_length(self) -> int:
        return self.max_target_length or self.max_length


@dataclass(frozen=True)
class Columns:
    """What a task reads from a corpus. This is all that `data/` knows about the task."""

    task: str  # for messages
    usual_names: tuple[str, ...]  # of the source's column and, if there is one, of the target's; between spaces
    labelled: bool = False  # the target is the name of a class

    @classmethod
    def of(cls, task: Part) -> "Columns":
        return cls(task.name, tuple(task.trait("columns")), task.trait("labelled"))

    @property
    def width(self) -> int:
        return len(self.usual_names)

    @property
    def is_stream(self) -> bool:
        """There is no target, and the rows are the lines of one long text."""
        return self.width == 1

    @property
    def has_target_text(self) -> bool:
        return not self.is_stream and not self.labelled


@dataclass(frozen=True)
class Download:
    """One place that serves a corpus. In names, {source} and {target} stand for the languages."""

    repo: str | None = None  # a data set on the Hugging Face Hub, or else
    url: str | None = None  # the address of a folder
    revision: str | None = None
    files: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by split; none: ask `datasets.load_dataset`
    config: str | None = None  # for `load_dataset`
    sha256: str | None = None  # of a corpus that is one file
    columns: dict[str, str] = field(default_factory=dict)  # our name -> its name there
    label_names: tuple[str, ...] = ()  # where labels are stored as numbers
    sparse: bool = False  # each row has only some languages; one that lacks either side counts as blank
    pad_lines: bool = False  # put back the space that the original has at each end of a line


@dataclass(frozen=True)
class CatalogueEntry:
    """Facts about a corpus. None of them is part of a run's identity."""

    kind: str = "builtin"  # builtin, catalogued, file or hub
    title: str = ""
    url: str = ""
    licence: str = ""
    citation: str = ""
    synthetic: bool = False
    published_rows: dict[str, int] = field(default_factory=dict)  # by split
    pair_rows: dict[str, dict[str, int]] = field(default_factory=dict)  # the same for other languages, as "en-fr"
    languages: tuple[str, ...] = ()  # if given, the valid values of data.source and data.target
    folder: str = ""  # of the copy in data.root, with {source} and {target}; empty: data.name
    downloads: tuple[Download, ...] = ()  # tried in order
    probes: tuple[str, ...] = ()  # inputs of our own, for samples and attention maps
