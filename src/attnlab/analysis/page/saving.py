"""Writing a results folder without harming any file that someone else put there."""

from pathlib import Path

from attnlab.errors import UserError
from attnlab.generated import Generated

LISTING = ".aggregated.json"


def save(files: dict[str, bytes], out: Path) -> None:
    generated = Generated.open(out / LISTING)
    ours = {name.lower() for name in generated.sums}  # some file systems ignore case
    in_the_way = [name for name in files if name.lower() not in ours and generated.is_edited(name, files[name])]
    if in_the_way:
        raise UserError(
            f"{out / in_the_way[0]} is in the way. The aggregator did not write it, so it will not overwrite it. "
            "Move it, or name another folder with --out. Nothing was changed."
        )
    generated.remove_all_but(files)
    generated.write_all(files, out / LISTING)
