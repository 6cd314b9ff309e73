"""Whether a textbook file is as it was shipped. No test input reveals every edit, so the kernels ask."""

from attnlab.source import rebinding
from attnlab.source.snapshot import code_files

SHIPPED = {
    "model/attention.py": "9c7eca51",
    "model/variants.py": "e7179690",
    "model/loss.py": "54b7ac9b",
    "model/feed_forward.py": "0106cb12",
}


def is_shipped(file: str) -> bool:
    module = "attnlab." + file.removesuffix(".py").replace("/", ".")
    is_patched = any(change.module == module for change in rebinding.changes())
    return not is_patched and code_files((file,)) == {file: SHIPPED[file]}
