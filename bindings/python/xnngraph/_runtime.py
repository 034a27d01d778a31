import os
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from . import _native
from ._convert import Path, Source, raw_arrays, source_path, thread_count

if TYPE_CHECKING:
    from ._native import _RawPort


@dataclass(frozen=True)
class Port:
    """An input or output of a model."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]
    """A dynamic axis is given as an expression, such as "batch"."""
    min_shape: tuple[int, ...]
    max_shape: tuple[int | None, ...]
    """None for an unbounded axis."""
    scale: float | None
    """If the port is quantized, a value stands for (value - zero_point) * scale."""
    zero_point: int | None


def _port(raw: "_RawPort") -> Port:
    name, dtype, axes, quantization = raw
    return Port(
        name,
        dtype,
        tuple(low if low == high else text for text, low, high in axes),
        tuple(low for _, low, _ in axes),
        tuple(None if high >= sys.maxsize else high for _, _, high in axes),
        *(quantization or (None, None)),
    )


class Model:
    """A model and its packed weights, which all its sessions share.

    Args:
        source: A .xnng file; or a .pt2 file, a .pte file or an ExportedProgram, which is lowered on the way.
        cache: A folder that keeps the packed weights, so that the next load is quick.
        xnnpack_only: Runs delegates on XNNPACK even where a fast path is faster.
    """

    def __init__(self, source: Source, *, cache: Path | None = None, xnnpack_only: bool = False) -> None:
        with source_path(source) as path:
            self._native = _native.Model(path, os.fsencode(cache or ""), xnnpack_only)
        self.inputs: tuple[Port, ...] = tuple(map(_port, self._native.inputs()))
        self.outputs: tuple[Port, ...] = tuple(map(_port, self._native.outputs()))


class Session:
    """Runs a model, with its own memory, state and threads. Calls from several threads take turns.

    Args:
        threads: By default, one for each performance core that the process may use.
    """

    def __init__(self, model: Model, *, threads: int | None = None) -> None:
        self._native = _native.Session(model._native, thread_count(threads))
        self.model: Model = model
        self.inputs: tuple[Port, ...] = model.inputs
        self.outputs: tuple[Port, ...] = model.outputs
        self.threads: int = self._native.threads()

    def run(self, /, *arrays: Any, **named: Any) -> list[NDArray[Any]]:
        """Runs the model without holding the GIL, and returns its outputs as new arrays.

        Inputs are NumPy arrays or torch tensors with any strides, by position or by name. A float or an integer of
        another width is converted, with a warning. A bfloat16 output is returned as float32.
        """
        outputs = self._native.run(raw_arrays(arrays, named))
        return [data.view(dtype).reshape(shape) for dtype, shape, data in outputs]

    def reset(self) -> None:
        """Returns the state, such as a KV cache, to what it was at the start."""
        self._native.reset()


def load(
    source: Source, *, threads: int | None = None, cache: Path | None = None, xnnpack_only: bool = False
) -> Session:
    """Opens a model and returns a session that is ready to run. See Model and Session for the arguments."""
    return Session(Model(source, cache=cache, xnnpack_only=xnnpack_only), threads=threads)
