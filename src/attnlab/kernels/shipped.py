"""Whether a textbook file is as it was shipped. No test input reveals every edit, so the kernels ask."""

from attnlab.source import rebinding
from attnlab.source.snapshot import code_files

SHIPPED = {
    "model/attention.py": "59e9fef7",
    "model/variants.py": "7bb7b2d3",
    "model/loss.py": "2ff33e48",
    "model/feed_forward.py": "0106cb12",
}


def is_shipped(file: str) -> bool:
    module = "attnlab." + file.removesuffix(".py").replace("/", ".")
    is_patched = any(change.module == module for change in rebinding.changes())
    return not is_patched and code_files((file,)) == {file: SHIPPED[file]}
