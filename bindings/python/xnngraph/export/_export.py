"""The stages of an export. PyTorch takes seconds to import, so that waits until they start."""

import contextlib
import dataclasses
import functools
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from .._convert import Path, check_option_names
from .._errors import Error, ErrorCode
from .._lowering import LowerReport, Options, attach, lower

if TYPE_CHECKING:
    from typing_extensions import Unpack


@contextlib.contextmanager
def _stage(name: str, report: Callable[[str], object]) -> Iterator[None]:
    """transformers and torch.export raise errors of every type."""
    report(name)
    try:
        yield
    except Error:
        raise
    except ImportError as error:
        raise Error(f'{error}; install the extra: pip install "xnngraph[export]"', ErrorCode.UNSUPPORTED) from error
    except Exception as error:
        raise Error(f"{name.lower()} failed: {error}", ErrorCode.UNSUPPORTED) from error


def export(
    source: Path,
    destination: Path,
    *,
    context: int | None = None,
    report: Callable[[str], object] = lambda stage: None,
    **options: "Unpack[Options]",
) -> LowerReport:
    """Exports, lowers and checks a model, and writes it whole or not at all.

    Args:
        source: A model's name on the hub, or its folder.
        context: The most tokens of a conversation or a text. By default the model's own limit; to generate, up to 4096.
        report: Called with the name of each stage.
        options: As for xnngraph.lower().
    """
    check_option_names(options, Options)
    options["last_logits_only"] = False  # The caller names the rows that it wants.
    if context is not None and context < 2:
        raise Error(f"the context must be at least 2 tokens, not {context}", ErrorCode.INVALID_ARGUMENT)
    if not os.fspath(destination).endswith(".xnng"):
        raise Error(f"{destination} must end in .xnng", ErrorCode.INVALID_ARGUMENT)
    if not os.path.isdir(os.path.dirname(destination) or "."):
        raise Error(f"the folder of {destination} does not exist", ErrorCode.IO)

    tell = functools.cache(report)  # Once for each stage.

    with _stage("Loading the model", report):
        import torch

        from . import _replay, _tasks

        with torch.no_grad():
            job = _tasks.load(os.fspath(source), context)
        blobs = {name: text.encode() for name, text in {"task.json": json.dumps(job.settings()), **job.texts()}.items()}
    with _stage("Running it in PyTorch", report), torch.no_grad():
        calls = job.record()
    with _stage("Exporting", report), torch.no_grad():
        programs = job.programs()
    with _stage("Lowering", report), tempfile.TemporaryDirectory(prefix="xnngraph-") as folder:
        bare = os.path.join(folder, "model.xnng")
        if most_mb := options.get("most_mb"):
            attached = (blobs | _replay.blobs(calls, 0)).values()
            options["most_mb"] = max(most_mb - sum(len(blob) + 256 for blob in attached) / 1e6, 1e-6)
        options.setdefault("progress", lambda stage, done, total: tell(stage.capitalize()))
        lowered = lower(programs, bare, **options)
        report("Checking")
        decibels = _replay.compare(bare, calls, is_quantized=bool(options.get("quantize") or options.get("cache_bits")))
        attach(bare, destination, blobs=blobs | _replay.blobs(calls, decibels), roles=job.roles())

    size = os.path.getsize(destination)
    kept = [line for line in lowered.text.splitlines() if not line.startswith("Wrote ")]
    last = [
        f"Against PyTorch: {decibels:.1f} dB",
        f"Wrote {destination}, {size / 1e6:.1f} MB, {job.purpose}",
    ]
    return dataclasses.replace(lowered, text="\n".join([*kept, *last, ""]), file_bytes=size, sqnr_db=decibels)
