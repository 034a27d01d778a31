"""A few calls with PyTorch's answers. They check the export now, and `xnngraph verify` makes them again."""

import io
import json

import numpy as np
from torch import Tensor

from .._runtime import load
from ._job import Recorded, refuse

LEAST_FLOAT_DB = 60.0
# Another CPU rounds otherwise, which moves a quantized model about as much as quantizing did.
MARGIN_DB = 6.0


def compare(path: str, calls: list[Recorded], *, is_quantized: bool) -> float:
    """Returns the lowest signal to noise ratio of an output, in decibels."""
    session, ratios = load(path), []
    for call in calls:
        outputs = session.call(call.method, *(tensor.numpy() for tensor in call.inputs))
        for got, wanted in zip(outputs, (tensor.double().numpy() for tensor in call.outputs), strict=True):
            counts = np.isfinite(wanted) | (got != wanted)  # A token that both rule out is neither signal nor noise.
            noise = np.sum((got[counts] - wanted[counts]) ** 2) + 1e-30
            ratios.append(float(10 * np.log10(np.sum(wanted[counts] ** 2) / noise)))
            if not ratios[-1] >= (0 if is_quantized else LEAST_FLOAT_DB):
                refuse(
                    f"the export does not match PyTorch: its method {call.method} has an SQNR of {ratios[-1]:.1f} dB"
                )
    return min(ratios)


def _npz(tensors: tuple[Tensor, ...]) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, *(tensor.numpy() for tensor in tensors))
    return file.getvalue()


def blobs(calls: list[Recorded], decibels: float) -> dict[str, bytes]:
    result: dict[str, bytes] = {}
    listed = []
    for index, call in enumerate(calls):
        names = {"inputs": f"replay/{index}.inputs.npz", "outputs": f"replay/{index}.outputs.npz"}
        result |= {names["inputs"]: _npz(call.inputs), names["outputs"]: _npz(call.outputs)}
        listed.append({"method": call.method, **names})
    least = round(min(decibels - MARGIN_DB, LEAST_FLOAT_DB), 1)
    return result | {"replay.json": json.dumps({"calls": listed, "least_db": least}).encode()}
