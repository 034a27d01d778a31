"""A few calls with PyTorch's answers. They check the export now, and `xnngraph verify` makes them again."""

import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._errors import Error, ErrorCode
from .._runtime import load
from ._decoder import Decoder, make_call

TEXT = "The library opens at nine, and by noon every table near the window has been taken by someone with a notebook. "
LEAST_FLOAT_DB = 60.0
# Another CPU rounds otherwise, which moves a quantized model about as much as quantizing did.
MARGIN_DB = 6.0


@dataclass(frozen=True)
class Recorded:
    method: str
    inputs: list[NDArray[np.int64]]
    logits: NDArray[np.float32]


def example_ids(tokenizer: Any) -> torch.Tensor:
    return torch.tensor(tokenizer(TEXT * 8, verbose=False)["input_ids"])


@torch.no_grad()
def record(model: Any, ids: torch.Tensor, decoder: Decoder) -> list[Recorded]:
    """The answers are of the model as transformers runs it, on the whole text and without our cache."""
    methods = list(decoder.lengths().items())
    plan = [methods[-1], methods[-1], (methods[0][0], 1)]
    while sum(length for _, length in plan) > decoder.context:
        del plan[0]
    ids = ids[: sum(length for _, length in plan)]
    wanted = model(input_ids=ids[None], use_cache=False).logits
    calls, start = [], 0
    for method, length in plan:
        inputs = [tensor.numpy() for tensor in make_call(ids[start : start + length], start)]
        start += length
        calls.append(Recorded(method, inputs, wanted[:, start - 1 : start].float().numpy()))
    return calls


def compare(path: str, calls: list[Recorded], *, is_quantized: bool) -> float:
    """Returns the signal to noise ratio, in decibels."""
    session = load(path)
    got = np.concatenate([session.call(call.method, *call.inputs)[0] for call in calls]).astype(np.float64)
    wanted = np.concatenate([call.logits for call in calls]).astype(np.float64)
    counts = np.isfinite(wanted) | (got != wanted)  # A token that both rule out is neither signal nor noise.
    decibels = float(10 * np.log10(np.sum(wanted[counts] ** 2) / (np.sum((got[counts] - wanted[counts]) ** 2) + 1e-30)))
    if not decibels >= (0 if is_quantized else LEAST_FLOAT_DB):
        raise Error(
            f"the export does not match PyTorch: its logits have an SQNR of {decibels:.1f} dB", ErrorCode.UNSUPPORTED
        )
    return decibels


def _npz(*arrays: NDArray[Any]) -> bytes:
    file = io.BytesIO()
    np.savez(file, *arrays)
    return file.getvalue()


def blobs(calls: list[Recorded], decibels: float) -> dict[str, bytes]:
    result, listed = {}, []
    for index, call in enumerate(calls):
        names = {"inputs": f"replay/{index}.inputs.npz", "outputs": f"replay/{index}.outputs.npz"}
        result |= {names["inputs"]: _npz(*call.inputs), names["outputs"]: _npz(call.logits)}
        listed.append({"method": call.method, **names})
    least = round(min(decibels - MARGIN_DB, LEAST_FLOAT_DB), 1)
    return result | {"replay.json": json.dumps({"calls": listed, "least_db": least}).encode()}
