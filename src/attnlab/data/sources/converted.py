"""The Parquet copy that the Hub keeps of each data set. Its files are called CONFIGURATION/SPLIT/0000.parquet.

`load_dataset` knows no configurations in such a copy, and would join them all.
"""

import re
from pathlib import PurePosixPath

from attnlab.config.data import Download
from attnlab.data.readers.columns import listing
from attnlab.errors import UserError

BRANCH = "refs/convert/parquet"
SHARD = re.compile(r"[^/]+/[^/]+/\d{4}\.parquet")


def is_converted(download: Download, names: list[str]) -> bool:
    """`names` are all files of the revision. They show a copy that was named by its commit."""
    tables = [name for name in names if name.endswith(".parquet")]
    has_layout = all(map(SHARD.fullmatch, tables)) and "README.md" not in names
    return bool(tables) and (download.revision == BRANCH or has_layout)


def files_by_split(download: Download, names: list[str]) -> dict[str, list[str]]:
    """Those of the chosen configuration, by the Hub's own names for the splits."""
    tables = sorted(PurePosixPath(name) for name in names if name.endswith(".parquet"))
    configurations = list(dict.fromkeys(table.parts[0] for table in tables))
    chosen = download.config or (configurations[0] if len(configurations) == 1 else "default")
    if chosen not in configurations:
        raise UserError(
            f"{download.repo} has the configurations {listing(configurations)}. Set data.hub_config to one."
        )
    splits: dict[str, list[str]] = {}
    for table in tables:
        if table.parts[0] == chosen:
            # Older copies have no folder for a split: NAME-train-00000-of-00002.parquet.
            split = re.sub(r"(-part\d+|-\d+-of-\d+)?(\.parquet)?$", "", table.parts[1])
            splits.setdefault(split, []).append(str(table))
    return splits
