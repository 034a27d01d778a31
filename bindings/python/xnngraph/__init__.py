"""Lowers a PyTorch export to one file, and runs that file on the CPU with XNNPACK.

>>> xnngraph.lower(torch.export.export(model, (image,)), "model.xnng")
>>> (scores,) = xnngraph.load("model.xnng").run(image)
"""

from . import _native
from ._errors import Error, ErrorCode
from ._inspection import Inspection, inspect
from ._lowering import LowerReport, VerifyReport, attach, lower, verify
from ._runtime import Method, Model, Port, Session, load
from ._text import Answer, Generator, Stream, Tokenizer

__version__: str = _native.version
__all__ = [
    "Answer",
    "Error",
    "ErrorCode",
    "Generator",
    "Inspection",
    "LowerReport",
    "Method",
    "Model",
    "Port",
    "Session",
    "Stream",
    "Tokenizer",
    "VerifyReport",
    "attach",
    "inspect",
    "load",
    "lower",
    "verify",
]
