import json
from typing import Any

from ._convert import Source
from ._runtime import Model


class Inspection:
    """What a lowered model holds. Printing it gives a readable summary."""

    def __init__(self, model: Model) -> None:
        self._native = model._native
        self._text, self._json = self._native.summary()

    def __str__(self) -> str:
        return self._text

    def to_dict(self) -> dict[str, Any]:
        """What `xnngraph inspect --json` prints."""
        return json.loads(self._json)

    def to_dot(self) -> str:
        """The graph for Graphviz, coloured by delegate and kernel."""
        return self._native.dot()

    def xnn_graph(self, step: int) -> dict[str, Any]:
        """The XNNGraph of a delegate step, field for field."""
        return json.loads(self._native.xnn_graph(step))


def inspect(source: "Source | Model") -> Inspection:
    """Describes a model's inputs, outputs, state, steps and sizes."""
    return Inspection(source if isinstance(source, Model) else Model(source))
