import os
import sys
import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, TypedDict

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._convert import Path, Source, as_numpy, check_option_names, dense_bytes, source_path, thread_count
from ._errors import Error, ErrorCode

if TYPE_CHECKING:
    from typing_extensions import Unpack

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


def _in_order(inputs: Sequence[Port], arrays: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
    def refuse(problem: str) -> NoReturn:
        wanted = ", ".join(f"{port.name}: {port.dtype}[{', '.join(map(str, port.shape))}]" for port in inputs)
        noun = "input" if len(inputs) == 1 else "inputs"
        raise Error(f"{problem}; the model takes {len(inputs)} {noun} ({wanted})", ErrorCode.INVALID_ARGUMENT)

    if len(arrays) + len(named) > len(inputs):
        refuse(f"too many arrays ({len(arrays) + len(named)})")
    given = dict(enumerate(arrays))
    for name, value in named.items():
        # np.savez calls arrays by position arr_0, arr_1 and so on.
        names = [port.name for port in inputs] + [f"arr_{index}" for index in range(len(inputs))]
        if name not in names:
            refuse(f"no input is called '{name}'")
        if (index := names.index(name) % len(inputs)) in given:
            refuse(f"input '{inputs[index].name}' is given twice")
        given[index] = value
    for index, port in enumerate(inputs):
        if index not in given:
            refuse(f"input '{port.name}' is missing")
    return [given[index] for index in range(len(inputs))]


class ModelOptions(TypedDict, total=False):
    cache: Path | None
    """A folder that keeps the packed weights, so that the next load is quick."""
    xnnpack_only: bool
    """Runs delegates on XNNPACK even where a fast path is faster."""


class Model:
    """A model and its packed weights, which all its sessions share.

    Args:
        source: A .xnng file; or a .pt2 file, a .pte file or an ExportedProgram, which is lowered on the way.
        options: See ModelOptions.
    """

    def __init__(self, source: Source, **options: "Unpack[ModelOptions]") -> None:
        check_option_names(options, ModelOptions)
        texts = {
            name: os.fsencode(value) if isinstance(value, str | bytes | os.PathLike) else b"on"
            for name, value in options.items()
            if value
        }
        with source_path(source) as path:
            self._native = _native.Model(path, texts)
        self.inputs: tuple[Port, ...] = tuple(map(_port, self._native.ports(True)))
        self.outputs: tuple[Port, ...] = tuple(map(_port, self._native.ports(False)))


class Session:
    """Runs a model, with its own memory, state and threads. Calls from several threads take turns.

    Args:
        threads: By default, one for each performance core that the process may use.
    """

    def __init__(self, model: Model, *, threads: int | None = None) -> None:
        self._native = _native.Session(model._native, thread_count(threads))
        self._turn = threading.Lock()
        self.model: Model = model
        self.inputs: tuple[Port, ...] = model.inputs
        self.outputs: tuple[Port, ...] = model.outputs
        self.threads: int = self._native.threads()

    def run(self, /, *arrays: Any, **named: Any) -> list[NDArray[Any]]:
        """Runs the model without holding the GIL, and returns its outputs as new arrays.

        Inputs are NumPy arrays or torch tensors with any strides, by position or by name. A float or an integer of
        another width is converted, with a warning. A bfloat16 output is returned as float32.
        """
        with self._turn:
            for index, value in enumerate(_in_order(self.inputs, arrays, named)):
                self._set_input(index, value)
            outputs = self._native.run()
        return [data.view(dtype).reshape(shape) for dtype, shape, data in outputs]

    def reset(self) -> None:
        """Returns the state, such as a KV cache, to what it was at the start."""
        with self._turn:
            self._native.reset()

    def _set_input(self, index: int, value: Any) -> None:
        """Copies or converts the value straight into the session's buffer."""
        port = self.inputs[index]
        dtype, array = as_numpy(port.name, value)
        buffer = self._native.input_buffer(index, array.shape)
        if dtype == port.dtype:
            np.copyto(buffer.view(array.dtype.newbyteorder("=")).reshape(array.shape), array)
            return
        try:
            _native.convert(dtype, dense_bytes(array), port.dtype, buffer)
        except Error as error:
            raise Error(f"input '{port.name}': {error}", error.code) from None
        warnings.warn(f"input '{port.name}' was converted from {dtype} to {port.dtype}", stacklevel=3)


def load(source: Source, *, threads: int | None = None, **options: "Unpack[ModelOptions]") -> Session:
    """Opens a model and returns a session that is ready to run. See Model and Session for the arguments."""
    return Session(Model(source, **options), threads=threads)
