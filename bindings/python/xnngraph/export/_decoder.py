"""A transformers decoder as methods on token ids and positions, with its cache as state."""

import inspect
import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.nn.utils import parametrize

from ._cache import Cache

MOST_LOGIT_ROWS = 16
RECURRENT_CALL = 32

Call = tuple[Tensor, Tensor, Tensor]


class Widened(nn.Module):
    def forward(self, stored: Tensor) -> Tensor:
        return stored.float()


def store_narrow(model: nn.Module) -> None:
    """Keeps each matrix in 16 bits where that loses nothing, as in most checkpoints. It is still computed in float32."""
    owners = [
        (module, name, weight) for module in model.modules() for name, weight in module.named_parameters(recurse=False)
    ]
    for module, name, weight in owners:
        if weight.dim() < 2 or not weight.is_floating_point():
            continue
        for dtype in (torch.bfloat16, torch.float16):
            if weight.dtype == torch.float32 and torch.equal(weight.to(dtype).float(), weight):
                weight.data = weight.data.to(dtype)
        if weight.dtype != torch.float32:
            parametrize.register_parametrization(module, name, Widened(), unsafe=True)


def make_call(ids: Tensor, start: int, rows: int = 1) -> Call:
    """For the logits of the last `rows` tokens."""
    return ids[None], torch.arange(start, start + len(ids)), torch.arange(len(ids) - rows, len(ids))


class Decoder(nn.Module):
    def __init__(self, model: Any, context: int) -> None:
        super().__init__()
        self.model = model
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
        cache_name = next(name for name in ("cache", "cache_params", "past_key_values") if name in self.parameter_names)
        arguments = {"input_ids": input_ids, cache_name: self.cache.inner, "use_cache": True}
        if "logits_to_keep" in self.parameter_names:
            return {"logits": self.model(**arguments, logits_to_keep=logit_rows).logits.float()}
        return {"logits": self.model(**arguments).logits[:, logit_rows].float()}

    def roles(self) -> dict[str, str]:
        return {"input_ids": "token_ids", "cache_position": "positions", "logit_rows": "logit_rows", "logits": "logits"}

    def lengths(self) -> dict[str, int]:
        """The tokens of each method's example. A recurrent layer has other code for one token, and for each length."""
        if self.cache.is_recurrent:
            return {"step": 1, "prefill": min(RECURRENT_CALL, self.cache.longest_call, self.context - 1)}
        return {"forward": min(5, self.cache.longest_call)}

    def export(self, ids: Tensor) -> dict[str, ExportedProgram]:
        """The examples are made of `ids`, and lowering measures a quantized model on them."""
        store_narrow(self.model)
        tokens = Dim("tokens", min=1, max=self.cache.longest_call)
        shapes = ({1: tokens}, {0: tokens}, {0: Dim("rows", min=1, max=MOST_LOGIT_ROWS)})
        is_static = self.cache.is_recurrent
        programs = {}
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for name, length in self.lengths().items():
                call = make_call(ids[:length].clone(), 0, rows=1 if is_static else 2)
                programs[name] = torch.export.export(self, call, dynamic_shapes=None if is_static else shapes)
        return programs
