"""From a Hugging Face model to one file that holds all that its task needs. It needs the extra "export".

>>> xnngraph.export.export("HuggingFaceTB/SmolLM2-135M-Instruct", "smol.xnng", quantize="dynamic-int8")
"""

from ._command import main
from ._export import export

__all__ = ["export", "main"]
