"""A transformers decoder as methods on token ids and positions, with its cache as state."""

import inspect
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from transformers.modeling_outputs import BaseModelOutput

from ._cache import Cache
from ._job import Recorded, trace

MOST_LOGIT_ROWS = 16
RECURRENT_CALL = 32
ROLES = {"input_ids": "token_ids", "cache_position": "positions", "logit_rows": "logit_rows", "logits": "logits"}


def make_call(ids: Tensor, start: int, rows: int = 1) -> tuple[Tensor, Tensor, Tensor]:
    """For the logits of the last `rows` tokens."""
    return ids[None], torch.arange(start, start + len(ids)), torch.arange(len(ids) - rows, len(ids))


class Decoder(nn.Module):
    def __init__(self, model: Any, context: int, memory: "Memory | None" = None) -> None:
        super().__init__()
        self.model = model
        self.memory = memory
        self.context = context
        self.cache = Cache(model.config, context)
        self.parameter_names = set(inspect.signature(model.forward).parameters)
        self.state_names: list[str] = []
        self(*make_call(torch.zeros(2, dtype=torch.int64), 0))  # transformers makes the state on first use.
        for index, (holder, key) in enumerate(self.cache.slots()):
            self.state_names.append(f"cache_{index}")
            self.register_buffer(self.state_names[-1], torch.zeros(holder[key].shape), persistent=False)

    def forward(self, input_ids: Tensor, cache_position: Tensor, logit_rows: Tensor) -> dict[str, Tensor]:
        for name, (holder, key) in zip(self.state_names, self.cache.slots(), strict=False):
            holder[key] = getattr(self, name)
        self.cache.seek(cache_position[0])
        if self.memory is not None:
            arguments = {"decoder_input_ids": input_ids, **self.memory.arguments(self.cache.inner)}
        else:
            name = next(name for name in ("cache", "cache_params", "past_key_values") if name in self.parameter_names)
            arguments = {"input_ids": input_ids, name: self.cache.inner}
        if "logits_to_keep" in self.parameter_names:
            return {"logits": self.model(**arguments, use_cache=True, logits_to_keep=logit_rows).logits.float()}
        return {"logits": self.model(**arguments, use_cache=True).logits[:, logit_rows].float()}

    def lengths(self) -> dict[str, int]:
        """The tokens of each method's example. A recurrent layer has other code for one token, and for each length."""
        if self.cache.is_recurrent:
            return {"step": 1, "prefill": min(RECURRENT_CALL, self.cache.longest_call, self.context - 1)}
        return {"forward" if self.memory is None else "decode": min(5, self.cache.longest_call)}

    def record(self, ids: Tensor, **source: Tensor) -> list[Recorded]:
        """The answers are of the model as transformers runs it, on the whole text and without our cache."""
        methods = list(self.lengths().items())
        plan = [methods[-1], methods[-1], (methods[0][0], 1)]
        while sum(length for _, length in plan) > self.context:
            del plan[0]
        ids = ids[: sum(length for _, length in plan)]
        wanted = self.model(**source, **{"decoder_input_ids" if source else "input_ids": ids[None]}, use_cache=False)
        calls, start = [], 0
        for method, length in plan:
            inputs = make_call(ids[start : start + length], start)
            start += length
            calls.append(Recorded(method, inputs, (wanted.logits[:, start - 1 : start].float(),)))
        return calls

    def programs(self, ids: Tensor) -> dict[str, ExportedProgram]:
        if self.cache.is_recurrent:
            return {name: trace(self, make_call(ids[:length], 0)) for name, length in self.lengths().items()}
        tokens = Dim("tokens", min=1, max=self.cache.longest_call)
        shapes = ({1: tokens}, {0: tokens}, {0: Dim("rows", min=1, max=MOST_LOGIT_ROWS)})
        return {name: trace(self, make_call(ids[:length], 0, 2), shapes) for name, length in self.lengths().items()}


class Memory(nn.Module):
    """What a decoder keeps of its encoder's output: the keys and values of each layer's cross-attention.

    Args:
        hidden: An output of the encoder, whose width counts.
        length: The most positions that an output can have. If they vary, a mask says how many it has.
    """

    def __init__(self, model: Any, hidden: Tensor, length: int, *, varies: bool) -> None:
        super().__init__()
        self.shape = (1, length, hidden.shape[-1])
        self.register_buffer("mask", torch.zeros(1, length, dtype=torch.bool) if varies else None, persistent=False)
        self.names = []
        for index, tensor in enumerate(self.project(model, hidden)):
            self.names.append(f"cross_{index}")
            self.register_buffer(
                self.names[-1], torch.zeros(*tensor.shape[:2], length, tensor.shape[3]), persistent=False
            )

    @staticmethod
    def project(model: Any, hidden: Tensor) -> list[Tensor]:
        """Has the decoder take a step, of which lowering keeps only these."""
        cache = transformers.EncoderDecoderCache(transformers.DynamicCache(), transformers.DynamicCache())
        first = torch.zeros(1, 1, dtype=torch.int64)
        model(encoder_outputs=BaseModelOutput(hidden), decoder_input_ids=first, cache=cache, use_cache=True)
        return [tensor for layer in cache.cross_attention_cache.layers for tensor in (layer.keys, layer.values)]

    def fill(self, model: Any, hidden: Tensor) -> dict[str, Tensor]:
        """An export must return something, and this lets the check tell the encoder's faults from the decoder's."""
        for name, tensor in zip(self.names, self.project(model, hidden), strict=True):
            if self.mask is None:
                getattr(self, name).copy_(tensor)
            else:
                getattr(self, name).index_copy_(2, torch.arange(hidden.shape[1]), tensor)
        if self.mask is not None:
            self.mask.copy_(torch.arange(self.shape[1])[None] < hidden.shape[1])
        return {"first_vector": hidden[:, 0]}

    def arguments(self, own_cache: Any) -> dict[str, Any]:
        layers = [transformers.DynamicLayer() for _ in self.names[::2]]
        for layer, keys, values in zip(layers, self.names[::2], self.names[1::2], strict=True):
            layer.keys, layer.values, layer.is_initialized = getattr(self, keys), getattr(self, values), True
        return {
            "encoder_outputs": BaseModelOutput(torch.zeros(self.shape)),  # Only its shape is read.
            "attention_mask": self.mask,
            "cache": transformers.EncoderDecoderCache(own_cache, transformers.Cache(layers=layers)),
        }
