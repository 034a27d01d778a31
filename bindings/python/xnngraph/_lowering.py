import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from . import _native
from ._convert import Path, Source, check_option_names, raw_calls, source_path, thread_count

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Options(TypedDict, total=False):
    fully_delegated: bool
    quantized_inputs: bool
    quantized_outputs: bool
    last_logits_only: bool
    custom_operators: bool
    quantize: Literal["int8", "dynamic-int8", "8da4w", "float16", "auto"] | None
    calibrate: Iterable[Any]
    group_size: int
    round_only: bool
    most_mb: float | None
    most_kl: float | None
    least_sqnr: float | None
    cache_bits: Literal[16, 8] | None
    skip: str | Iterable[str]
    sizes: Mapping[str, int | range | Sequence[int | str]]
    progress: Callable[[str, int, int], object] | None


@dataclass(frozen=True)
class LowerReport:
    text: str
    """What was delegated, fused, quantized or relaxed."""
    file_bytes: int
    delegate_steps: int
    kernel_steps: int
    sqnr_db: float | None
    """Against the float model, if the model was quantized and inputs were at hand."""
    kl: float | None
    """The same for the KL divergence of a decoder."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class VerifyReport:
    """True if the check passed."""

    passed: bool
    text: str
    """The first step that departs, if any; for a quantized model, the layers that add the most error."""

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text


def _size_text(size: int | range | Sequence[int | str]) -> str:
    if isinstance(size, range):
        return f"{size.start}..{size.stop - 1}"
    return ",".join(map(str, size)) if isinstance(size, Sequence) and not isinstance(size, str) else str(size)


def _native_options(options: Options) -> dict[str, Any]:
    check_option_names(options, Options)
    skip = options.get("skip", ())
    return {
        **options,
        "quantize": str(options.get("quantize") or ""),
        "skip": [skip] if isinstance(skip, str) else [str(pattern) for pattern in skip],
        "sizes": [f"{name}={_size_text(size)}" for name, size in options.get("sizes", {}).items()],
        "progress": options.get("progress"),
    }


def lower(source: "Source | Mapping[str, Source]", destination: Path, **options: "Unpack[Options]") -> LowerReport:
    """Lowers a model to a file, which appears whole or not at all.

    Args:
        source: A .pt2, .onnx or .pte file, or an ExportedProgram; or a dict of exports, with a name for each method.
        destination: A .xnng file, or a .pte file for ExecuTorch.

    Keyword Args:
        fully_delegated: Refuses, with every reason, unless all computing steps are XNNGraphs.
        quantized_inputs: The model takes its int8 inputs directly.
        quantized_outputs: The model returns its int8 outputs directly.
        last_logits_only: Of an output [batch, tokens, vocabulary], computes only the last token's.
        custom_operators: Takes operators that are unknown, for the application to provide.
        quantize: "int8", "dynamic-int8", "8da4w", "float16" or "auto" quantizes a float model.
        calibrate: Typical calls, which "int8" needs. Each is an array, a tuple or dict of them, or a .npz or .npy file.
        group_size: Weights per scale for "8da4w". 32 by default.
        round_only: Rounds all weights to 4 bits as they come, with no calibration.
        most_mb, most_kl, least_sqnr: What "auto" is to keep to.
        cache_bits: 16 or 8 stores a decoder's cache in so many.
        skip: Glob patterns for modules that stay in float.
        sizes: For an ONNX model, a number or a range for each named size, or a shape for an input.
        progress: Called with (stage, done, total) during long work.
    """
    arguments = _native_options(options), raw_calls(options.get("calibrate", ()))
    methods = source if isinstance(source, Mapping) else {"": source}
    with contextlib.ExitStack() as stack:
        paths = [(name, stack.enter_context(source_path(each))) for name, each in methods.items()]
        return LowerReport(*_native.lower(paths, os.fsencode(destination), *arguments))


def attach(
    source: Path, destination: Path, *, blobs: Mapping[str, bytes] | None = None, roles: Mapping[str, str] | None = None
) -> None:
    """Writes a .xnng file again, whole or not at all, with more blobs, and with roles for ports, by their names."""
    _native.attach(os.fsencode(source), os.fsencode(destination), [*(blobs or {}).items()], [*(roles or {}).items()])


def verify(
    source: Source, calls: Iterable[Any] = (), *, threads: int | None = None, **options: "Unpack[Options]"
) -> VerifyReport:
    """Lowers an export and runs it beside the reference interpreter, or checks a .xnng file for damage.

    Args:
        calls: Inputs, in the form of lower()'s `calibrate`. By default, the export's sample inputs.
        options: As for lower().
    """
    arguments = raw_calls(calls), _native_options(options), raw_calls(options.get("calibrate", ()))
    with source_path(source) as path:
        return VerifyReport(*_native.verify(path, *arguments, thread_count(threads)))
