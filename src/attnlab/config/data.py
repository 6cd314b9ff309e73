"""The `data.` keys, and the catalogue entry that a file in conf/data/ keeps under `corpus:`."""

from dataclasses import dataclass, field
from typing import ClassVar

from attnlab.config.setting import Section, When, for_parts, setting, wanted_by
from attnlab.registry import Part

PAIRS = for_parts("task", lambda task: Columns.of(task).has_target_text)
LEARNS_TOKENIZER = When("runs without data.tokenizer_file", lambda run: run.data.tokenizer_file is None)
HAS_VOCABULARY_LIMIT = When(
    "data.tokenizer=bpe or word, without data.tokenizer_file",
    lambda run: LEARNS_TOKENIZER.holds(run) and run.data.tokenizer != "char",
)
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
    lambda run: (
        LEARNS_TOKENIZER.holds(run) and run.data.tokenizer == "bpe" and wanted_by("task", "data.bpe_dropout").holds(run)
    ),
)
TOKENIZER_KEYS = ("data.tokenizer", "data.tokenizer_file", "data.vocab_size", "data.word_pattern", "data.lowercase")
VOCABULARY_KEYS = (*TOKENIZER_KEYS, "data.limit_train")  # a vocabulary is learnt from the training rows
DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|"}


@dataclass(frozen=True)
class DataConfig(Section):
    prefix: ClassVar[str] = "data."

    # Which text is read
    name: str = setting(
        "grammar", "Name of the corpus in tables and run ids. With `data=hub`, the id of the data set on the Hub"
    )
    tasks: tuple[str, ...] = setting(
        (), "Tasks that this corpus can be used for. The first is the default", identity=False
    )
    root: str | None = setting(
        None,
        "Folder that holds local corpora. If null, $ATTNLAB_DATA is used, or `data` if that is not set",
        identity=False,
    )
    path: str | None = setting(None, "Your data file, or a folder that holds the splits", identity=False)
    target_path: str | None = setting(
        None, "Text file of targets, with one line for each line of `data.path`", identity=False
    )
    hub_config: str | None = setting(None, "Configuration (subset) of the data set, if it has several", when=FROM_HUB)
    revision: str | None = setting(None, "Branch or commit of the data set", when=FROM_HUB)
    source: int | str | None = setting(
        None, "Input column or language. Give a name, or a column number counted from 0. `a+b` joins two columns"
    )
    target: int | str | None = setting(
        None, "Output column or language. Give a name, or a column number counted from 0"
    )
    encoding: str = setting("utf-8-sig", "Text encoding of the files", identity=False)
    header: bool | None = setting(
        None, "Whether the first row holds the column names. If null, this is detected from the file", identity=False
    )
    skip_rows: int = setting(
        0, "Number of rows to skip at the top of the file, such as a title", at_least=0, identity=False
    )
    delimiter: str | None = setting(
        None, "Character between the columns. If null, it is detected from the file", choices=DELIMITERS, identity=False
    )
    quoted: bool | None = setting(
        None,
        "Whether quotation marks enclose values in a table. If null, this is detected from the file",
        identity=False,
    )
    sheet: str | None = setting(None, "Sheet to read, if the workbook has several", identity=False)
    label_case: str | None = setting(
        None,
        "Whether labels that differ only in case, such as `Spam` and `spam`, are merged or kept apart",
        choices=("merge", "keep"),
        when=LABELLED,
        identity=False,
    )
    split: tuple[float, ...] | None = setting(
        None,
        "Fractions for training, validation and test, such as `[0.8,0.1,0.1]`. All splits are joined and divided again",
        above=0,
    )
    overlap: str = setting(
        "remove",
        "What happens to training examples that repeat a validation or test input. `ignore` keeps them, and also "
        "splits a file row by row, without keeping related rows together",
        choices=("remove", "keep", "ignore"),
    )
    classes: tuple[str, ...] | None = setting(
        None, "Keep only the examples that have one of these labels", when=LABELLED
    )
    length: int = setting(
        8, "Maximum length of the generated training examples. The test examples have exactly this length",
        at_least=1, at_most=2048, when=HAS_LENGTH,
    )  # fmt: skip
    limit_train: int | None = setting(None, "Use at most this many training rows", at_least=1)
    limit_eval: int | None = setting(
        None, "Use at most this many validation rows, and at most this many test rows", at_least=1
    )

    # How text becomes tokens
    tokenizer: str = setting(
        "bpe",
        "Kind of tokenizer. Its vocabulary is learned from the training split",
        choices=("bpe", "word", "char"),
        when=LEARNS_TOKENIZER,
    )
    tokenizer_file: str | None = setting(
        None, "A `tokenizer.json` of the `tokenizers` library, which is used instead of a learned vocabulary"
    )
    vocab_size: int = setting(
        8000,
        "Maximum size of the vocabulary, including the special tokens",
        at_least=8,
        at_most=1_000_000,
        when=HAS_VOCABULARY_LIMIT,
    )
    word_pattern: str | None = setting(
        None,
        "Regular expression that matches one word. If null, words and punctuation marks are the tokens",
        when=WORDS,
    )
    bpe_dropout: float = setting(
        0.0,
        "BPE-dropout: the probability of skipping each merge when a training text is tokenised",
        at_least=0,
        below=1,
        when=DROPS_MERGES,
    )
    lowercase: bool = setting(
        False, "Convert all text to lower case, so that scores ignore case too", when=LEARNS_TOKENIZER
    )
    max_length: int = setting(
        128,
        "Maximum number of tokens per input. Longer inputs are cut. For a language model, the context length",
        at_least=1,
        at_most=65_536,
    )
    max_target_length: int | None = setting(
        None,
        "Maximum number of tokens per target in training. "
        "If null, it is `data.max_length`, or more if the training targets need more",
        at_least=1,
        at_most=65_536,
        when=PAIRS,
    )

    # What is scored
    target_language: str | None = setting(
        None,
        "Language of the targets, such as `de`, `zh` or `ja`. It selects the tokenizer of BLEU. "
        "If null, it is taken from the data",
        when=wanted_by("task", "data.target_language"),
    )
    mask_rate: float = setting(
        0.15,
        "Fraction of the tokens that the model must predict",
        above=0,
        below=1,
        when=wanted_by("task", "data.mask_rate"),
    )
    loss_on: str = setting(
        "answer",
        "Whether the training loss covers only the answer, or the question too",
        choices=("answer", "all"),
        when=wanted_by("task", "data.loss_on"),
    )
    eval_contexts: tuple[int, ...] = setting(
        (),
        "Additional context lengths at which the model is scored",
        at_least=1,
        at_most=65_536,
        when=wanted_by("task", "data.eval_contexts"),
    )
    eval_lengths: tuple[int, ...] = setting(
        (), "Additional values of `data.length` at which the model is scored", at_least=1, at_most=2048, when=AT_LENGTHS
    )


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
    checksums: str | None = None  # for one of many files: a list of them in data/sources/, as sha256sum writes it
    assembly: str | None = None  # where the splits must first be made from the files; see data/sources/assembly.py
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
    fixed_splits: bool = False  # its carved splits are those of published results, so repeats are not grouped
    languages: tuple[str, ...] = ()  # if given, the valid values of data.source and data.target
    folder: str = ""  # of the copy in data.root, with {source} and {target}; empty: data.name
    downloads: tuple[Download, ...] = ()  # tried in order
    probes: tuple[str, ...] = ()  # inputs of our own, for samples and attention maps
