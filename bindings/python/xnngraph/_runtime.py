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
    role: str = ""
    """What it means to a task, such as "token_ids"."""


@dataclass(frozen=True)
class Method:
    """One of a model's programs. All share its weights, and in a session its state."""

    name: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


def _port(raw: "_RawPort") -> Port:
    name, dtype, axes, quantization, role = raw
    scale, zero_point = quantization or (None, None)
    return Port(
        name,
        dtype,
        tuple(low if low == high else text for text, low, high in axes),
        tuple(low for _, low, _ in axes),
        tuple(None if high >= sys.maxsize else high for _, _, high in axes),
        scale,
        zero_point,
        role,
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
        self.methods: tuple[Method, ...] = tuple(
            Method(name, tuple(map(_port, inputs)), tuple(map(_port, outputs)))
            for name, inputs, outputs in self._native.methods()
        )
        self.inputs: tuple[Port, ...] = self.methods[0].inputs
        self.outputs: tuple[Port, ...] = self.methods[0].outputs
        self.blob_names: tuple[str, ...] = tuple(self._native.blob_names())

    def blob(self, name: str) -> bytes:
        """Bytes that travel with the model, such as its tokenizer."""
        return self._native.blob(name)


class Session:
    """Runs a model, with its own memory, state and threads. Calls from several threads take turns.

    Args:
        threads: By default, one for each performance core that the process may use.
        seed: Of the model's random operators. Each run draws new numbers.
    """

    def __init__(self, model: Model, *, threads: int | None = None, seed: int = 0) -> None:
        self._native = _native.Session(model._native, thread_count(threads), seed % 2**64)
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
        if len(self.model.methods) > 1:
            raise Error(f"the model has several methods ({self._names()}); use call()", ErrorCode.INVALID_ARGUMENT)
        return self._call(0, arrays, named)

    def call(self, method: str, /, *arrays: Any, **named: Any) -> list[NDArray[Any]]:
        """As run(), for the method of this name."""
        for index, each in enumerate(self.model.methods):
            if each.name == method:
                return self._call(index, arrays, named)
        raise Error(f'there is no method "{method}"; the model has: {self._names()}', ErrorCode.INVALID_ARGUMENT)

    def cancel(self) -> None:
        """From another thread: the run in progress, if there is one, raises an Error with the code CANCELLED."""
        self._native.cancel()

    def save_state(self) -> bytes:
        with self._turn:
            return self._native.save_state()

    def restore_state(self, saved: bytes) -> None:
        """Takes what any session of the same model file has saved."""
        with self._turn:
            self._native.restore_state(saved)

    def reset(self) -> None:
        """Returns the state, such as a KV cache, to what it was at the start."""
        with self._turn:
            self._native.reset()

    def _names(self) -> str:
        return ", ".join(method.name for method in self.model.methods)

    def _call(self, which: int, arrays: Sequence[Any], named: Mapping[str, Any]) -> list[NDArray[Any]]:
        method = self.model.methods[which]
        with self._turn:
            self._native.select(which)
            for index, value in enumerate(_in_order(method.inputs, arrays, named)):
                self._set_input(index, method.inputs[index], value)
            outputs = self._native.run(len(method.outputs))
        return [data.view(dtype).reshape(shape) for dtype, shape, data in outputs]

    def _set_input(self, index: int, port: Port, value: Any) -> None:
        """Copies or converts the value straight into the session's buffer."""
        dtype, array = as_numpy(port.name, value)
        buffer = self._native.input_buffer(index, array.shape)
        if dtype == port.dtype:
            np.copyto(buffer.view(array.dtype.newbyteorder("=")).reshape(array.shape), array)
            return
        try:
            _native.convert(dtype, dense_bytes(array), port.dtype, buffer)
        except Error as error:
            raise Error(f"input '{port.name}': {error}", error.code) from None
        warnings.warn(f"input '{port.name}' was converted from {dtype} to {port.dtype}", stacklevel=4)


def load(source: Source, *, threads: int | None = None, seed: int = 0, **options: "Unpack[ModelOptions]") -> Session:
    """Opens a model and returns a session that is ready to run. See Model and Session for the arguments."""
    return Session(Model(source, **options), threads=threads, seed=seed)
