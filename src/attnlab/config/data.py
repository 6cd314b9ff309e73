"""The `data.` keys, and the catalogue entry that a file in conf/data/ keeps under `corpus:`."""

from dataclasses import dataclass, field

from attnlab.config.setting import When, for_tasks, setting

PAIRS = for_tasks("translation", "summarization", "qa")
HAS_VOCABULARY_LIMIT = When("data.tokenizer=bpe or word", lambda run: run.data.tokenizer != "char")
WORDS = When("data.tokenizer=word", lambda run: run.data.tokenizer == "word")


@dataclass(frozen=True)
class DataConfig:
    # Which text is read
    name: str = setting("grammar", "The corpus's name in tables; with `data=hub`, the data set's id")
    tasks: tuple[str, ...] = setting((), "Tasks that the corpus serves, the usual one first", identity=False)
    root: str | None = setting(None, "Folder of local corpora. Null: $ATTNLAB_DATA, else `data`", identity=False)
    path: str | None = setting(None, "A file, or a folder of splits", identity=False)
    source: int | str | None = setting(None, "Input column or language, by name or 0-based number")
    target: int | str | None = setting(None, "Output column or language, by name or 0-based number")
    encoding: str = setting("utf-8-sig", "Text encoding of the files", identity=False)
    header: bool | None = setting(None, "Whether the first row names the columns", identity=False)
    split: tuple[float, ...] | None = setting(None, "Train, validation and test shares; pools and splits again")
    classes: tuple[str, ...] | None = setting(None, "Keep only these labels", when=for_tasks("classification"))
    limit_train: int | None = setting(None, "Use at most this many training rows", at_least=1)
    limit_eval: int | None = setting(None, "Use at most this many validation rows, and test rows", at_least=1)

    # How text becomes tokens
    tokenizer: str = setting("bpe", "Learnt from the training split", choices=("bpe", "word", "char"))
    vocab_size: int = setting(
        8000, "Most tokens, special ones included", at_least=8, at_most=1_000_000, when=HAS_VOCABULARY_LIMIT
    )
    word_pattern: str | None = setting(None, "Regular expression of a word. Null: words and punctuation", when=WORDS)
    lowercase: bool = setting(False, "Lower-case all text, and score without case")
    max_length: int = setting(128, "Input tokens kept; a language model's context", at_least=1, at_most=65_536)
    max_target_length: int | None = setting(
        None, "Target tokens kept in training. Null: `max_length`", at_least=1, at_most=65_536, when=PAIRS
    )

    # What is scored
    target_language: str | None = setting(
        None, "`zh` selects sacreBLEU's Chinese tokenizer. Null: from the data", when=for_tasks("translation")
    )
    mask_rate: float = setting(0.15, "Share of tokens to predict", above=0, below=1, when=for_tasks("masked_lm"))
    loss_on: str = setting("answer", "Tokens in the loss", choices=("answer", "all"), when=for_tasks("qa"))
    eval_contexts: tuple[int, ...] = setting(
        (), "Further context lengths to score at", at_least=1, at_most=65_536, when=for_tasks("lm")
    )

    @property
    def target_length(self) -> int:
        return self.max_target_length or self.max_length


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
    probes: tuple[str, ...] = ()  # inputs of our own, for samples and attention maps
