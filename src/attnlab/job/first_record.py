"""What run.json holds before the first step. docs/formats.md describes every field."""

from dataclasses import asdict
from pathlib import Path

import torch

from attnlab.config.overrides import command_line
from attnlab.config.resolve import without_idle_keys
from attnlab.config.setting import as_dict, flatten
from attnlab.job.environment import processor, software
from attnlab.job.job import Job
from attnlab.messages import invocation
from attnlab.runs import records


def first_record(job: Job, earlier: records.Record | None, device: torch.device, processes: int) -> records.Record:
    config, corpus, identity = job.config, job.corpus, job.identity
    metric, code, values = config.headline_metric, identity.code.record, as_dict(config, config.plugin_parts)
    if earlier and (earlier["code"].get("mixed") or identity.code.differences(earlier["code"])):
        # The weights will fit the plugins that finish the run, so those are the ones to name when it is opened.
        code |= {name: earlier["code"][name] for name in ("fingerprint", "files")} | {"mixed": True}
    hardware = f"{processor()} ({torch.backends.cpu.get_cpu_capability()})"
    return {
        "format": records.FORMAT,
        "id": job.folder.name,
        "status": "running",
        "error": None,
        "warnings": list(earlier.get("warnings") or ()) if earlier else [],
        "command": command_line(invocation("train"), list(job.overrides)),
        "overrides": job.overrides,
        "config_files": list(job.config_files),
        "config": values,
        "unused": [key for key in without_idle_keys(config)[1] if key in flatten(values)],
        "settings": identity.settings,
        "group": identity.group,
        "code": code,
        "objective": {"metric": metric, "direction": "min" if config.direction(metric) == "lower" else "max"},
        "directions": {metric: config.direction(metric)},
        "metrics": {"validation": {}, "test": {}},
        "signatures": {},
        "details": {},
        "selection": {},
        **dict.fromkeys(("parameters", "tokens_per_second", "decode_seconds", "peak_gpu_memory_mb")),
        **{name: earlier[name] if earlier else 0 for name in ("steps", "epochs", "train_seconds", "peak_memory_mb")},
        "data": {
            "name": Path(config.data.path).stem
            if config.data.name == "file" and config.data.path
            else config.data.name,
            "synthetic": config.corpus.synthetic,
            **{name: value for name, value in asdict(corpus).items() if name not in ("folder", "notes", "tokenizer")},
        },
        "environment": {
            "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else hardware,
            "device": device.type,
            "threads": torch.get_num_threads(),
            "processes": processes,
            "concurrent_jobs": job.concurrent_jobs,
            **software(),
        },
        "trained_in": None,
        "started": earlier["started"] if earlier else records.now(),
        "files": {},
    }
