"""Work that every job of a sweep would repeat. The server that the workers fork from does it once, on import.

No tensor, tokenizer or CUDA work is done here, so forking afterwards is safe.
"""

import gc
from contextlib import suppress
from importlib import import_module

from attnlab.errors import UserError
from attnlab.source.snapshot import code_files

MODULES = (
    "attnlab.job.execute",
    "attnlab.job.isolation",
    "attnlab.job.flops",
    "matplotlib.backends.backend_agg",
    "pandas",  # pyarrow imports it for the first array that it makes
    "sacrebleu",
    "PIL.PngImagePlugin",
    "torch._dynamo",  # every optimizer imports it
    "torch.profiler",  # in an optimizer's first step
)

gc.disable()
try:
    for name in MODULES:
        import_module(name)
    import_module("attnlab.analysis.plots.style").fonts()
    import_module("attnlab.job.environment").software()
    with suppress(UserError):  # a file was edited just now, which each job will report
        code_files()
finally:
    gc.freeze()  # searching these objects for garbage would copy their memory into each worker
    gc.set_threshold(50_000)
    gc.enable()
