"""From what users pass to what the native module takes. PyTorch is used only if the caller has imported it."""

import contextlib
import functools
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, ErrorCode

if TYPE_CHECKING:
    from torch.export import ExportedProgram

Path: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Union[Path, "ExportedProgram"]
RawArray: TypeAlias = tuple[str, str, tuple[int, ...], NDArray[np.uint8]]
RawCall: TypeAlias = bytes | Callable[[], list[RawArray]]

MOST_THREADS = 256


@contextlib.contextmanager
def source_path(source: Source) -> Iterator[bytes]:
    """The path of a model. An ExportedProgram is saved to a temporary file."""
    export = sys.modules.get("torch.export")
    if isinstance(source, str | os.PathLike):
        yield os.fsencode(source)
    elif export and isinstance(source, export.ExportedProgram):
        with tempfile.TemporaryDirectory(prefix="xnngraph-") as folder:
            path = os.path.join(folder, "model.pt2")
            with warnings.catch_warnings():
                # Said of any weight that is a view, though it only matters off the CPU.
                warnings.filterwarnings("ignore", "No complete tensor found")
                export.save(source, path)
            yield os.fsencode(path)
    else:
        raise TypeError(f"expected a path or the result of torch.export.export, not {type(source).__name__}")


def check_option_names(options: Mapping[str, object], known: type) -> None:
    if unknown := sorted(options.keys() - known.__annotations__.keys()):
        raise TypeError(f"unknown option {unknown[0]!r}; choose from {', '.join(known.__annotations__)}")


def thread_count(threads: int | None) -> int:
    if threads is not None and not 1 <= threads <= MOST_THREADS:
        raise ValueError(f"threads must be from 1 to {MOST_THREADS}, or None; got {threads}")
    return threads or 0


def as_numpy(name: str, value: Any) -> tuple[str, NDArray[Any]]:
    """The name of the value's dtype, and a view of it where there can be one."""
    dtype = None
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.dtype == torch.bfloat16:  # NumPy has no such dtype, so only the bits go through it.
            dtype, value = "bfloat16", value.detach().view(torch.int16)
        value = value.numpy(force=True)

    array = np.asarray(value)
    if array.dtype.kind == "u" and array.itemsize > 1:
        if array.size and int(array.max()) > np.iinfo(np.int64).max:
            raise Error(f"input '{name}': the value {array.max()} does not fit int64", ErrorCode.INVALID_ARGUMENT)
        array = array.astype(np.int64)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise Error(f"input '{name}' has the unsupported dtype {array.dtype}", ErrorCode.INVALID_ARGUMENT)
    return dtype or _dtype_name(array.dtype), array


@functools.cache
def _dtype_name(dtype: np.dtype[Any]) -> str:
    """NumPy takes microseconds to work it out."""
    return dtype.name


def dense_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("=")).reshape(-1).view(np.uint8)


def raw_arrays(positional: Sequence[Any], named: Mapping[str, Any]) -> list[RawArray]:
    by_position = [(f"arr_{index}", value) for index, value in enumerate(positional)]
    arrays = [(name, *as_numpy(name, value)) for name, value in (*by_position, *named.items())]
    return [(name, dtype, array.shape, dense_bytes(array)) for name, dtype, array in arrays]


def raw_call(call: Any) -> RawCall:
    """Arrays are converted only when they are read, so that many calls are not held twice."""
    if isinstance(call, str | os.PathLike):
        return os.fsencode(call)
    if isinstance(call, Mapping):
        return functools.partial(raw_arrays, (), call)
    return functools.partial(raw_arrays, call if isinstance(call, tuple | list) else (call,), {})


def raw_calls(calls: Iterable[Any]) -> list[RawCall]:
    if isinstance(calls, str | os.PathLike | Mapping) or hasattr(calls, "shape"):
        raise TypeError("expected a list of calls; put a single call in a list")
    return [raw_call(call) for call in calls]
