"""Lowers a PyTorch export to one file, and runs that file on the CPU with XNNPACK.

>>> xnngraph.lower(torch.export.export(model, (image,)), "model.xnng")
>>> (scores,) = xnngraph.load("model.xnng").run(image)
"""

from . import _native
from ._errors import Error, ErrorCode
from ._inspection import Inspection, inspect
from ._lowering import LowerReport, VerifyReport, attach, lower, verify
from ._runtime import Method, Model, Port, Session, load
from ._tasks import Classifier, Embedder, Embeddings, Label, Segment, Transcriber, Transcript
from ._text import Answer, Generator, Stream, Tokenizer

__version__: str = _native.version
__all__ = [
    "Answer",
    "Classifier",
    "Embedder",
    "Embeddings",
    "Error",
    "ErrorCode",
    "Generator",
    "Inspection",
    "Label",
    "LowerReport",
    "Method",
    "Model",
    "Port",
    "Segment",
    "Session",
    "Stream",
    "Tokenizer",
    "Transcriber",
    "Transcript",
    "VerifyReport",
    "attach",
    "inspect",
    "load",
    "lower",
    "verify",
]
