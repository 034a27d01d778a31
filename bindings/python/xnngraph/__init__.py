"""Lowers a PyTorch export to one file, and runs that file on the CPU with XNNPACK.

>>> xnngraph.lower(torch.export.export(model, (image,)), "model.xnng")
>>> (scores,) = xnngraph.load("model.xnng").run(image)
"""

from . import _native
from ._errors import Error, ErrorCode
from ._inspection import Inspection, inspect
from ._lowering import LowerReport, VerifyReport, lower, verify
from ._runtime import Model, Port, Session, load

__version__: str = _native.version
__all__ = [
    "Error",
    "ErrorCode",
    "Inspection",
    "LowerReport",
    "Model",
    "Port",
    "Session",
    "VerifyReport",
    "inspect",
    "load",
    "lower",
    "verify",
]
