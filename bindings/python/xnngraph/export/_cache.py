"""transformers' kinds of cache, made to follow the positions that a call is given, so that a caller can go back."""

from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers import cache_utils

from .._errors import Error, ErrorCode

LONGEST_CALL = 128


class WindowLayer(cache_utils.StaticLayer):
    """A ring of slots, in which a token lies at its position modulo their number."""

    is_sliding = True

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        slots = (torch.arange(keys.shape[-2]) + self.cumulative_length) % self.max_cache_len
        return self.keys.index_copy_(2, slots, keys), self.values.index_copy_(2, slots, values)

    def get_mask_sizes(self, query_length: int) -> tuple[int, Tensor]:
        """A mask takes slot + offset for a key's position. An empty slot is put in the future, where it is hidden."""
        last, slots = self.cumulative_length + query_length - 1, torch.arange(self.max_cache_len)
        positions = last - (last - slots) % self.max_cache_len
        return self.max_cache_len, torch.where(positions < 0, last + 1, positions) - slots


class FullWindowLayer(cache_utils.StaticLayer):
    """For a window that a ring would make no smaller."""

    is_sliding = True


class Cache:
    """
    Attributes:
        longest_call: The most tokens that one call may have.
        rewind: None if a call may start at any earlier position. Otherwise it may while at most "ring" tokens have been
            seen, and after that only within "reach" of the furthest position.
    """

    def __init__(self, config: Any, context: int) -> None:
        self.inner = transformers.StaticCache(config=config, max_cache_len=context)
        self.longest_call = min(LONGEST_CALL, context)
        self.rewind: dict[str, int] | None = None
        layers = self.inner.layers
        windows = [layer.max_cache_len for layer in layers if type(layer) is cache_utils.StaticSlidingWindowLayer]
        # A call's last token must not overwrite what its first one reads, so a ring is longer than its window.
        reach = min(max(min(windows, default=0) // 8, 8), self.longest_call)
        for index, layer in enumerate(layers):
            if type(layer) is cache_utils.StaticSlidingWindowLayer:
                slots = layer.max_cache_len + reach - 1
                layers[index] = WindowLayer(slots) if slots < context else FullWindowLayer(context)
            elif getattr(layer, "is_sliding", False) or isinstance(layer, cache_utils.StaticCompressedLayer):
                raise Error(f"a cache of the kind {type(layer).__name__} cannot be exported", ErrorCode.UNSUPPORTED)
        if rings := [layer.max_cache_len for layer in layers if isinstance(layer, WindowLayer)]:
            self.longest_call, self.rewind = reach, {"ring": min(rings), "reach": reach}
        self.is_recurrent = any(isinstance(layer, cache_utils.LinearAttentionCacheLayerMixin) for layer in layers)
        if self.is_recurrent:
            self.rewind = {"ring": 0, "reach": 0}

    def seek(self, position: Tensor) -> None:
        for layer in self.inner.layers:
            for name in ("cumulative_length", "cumulative_length_linear"):
                if hasattr(layer, name):
                    setattr(layer, name, position.clone())

    def slots(self) -> Iterator[tuple[dict[Any, Any], Any]]:
        """Where each tensor of state is held: a dict and its key. They exist once the model has run."""
        for layer in self.inner.layers:
            fields = vars(layer)
            yield from ((fields, name) for name in ("keys", "values") if fields.get(name) is not None)
            for states in (fields.get("conv_states", {}), fields.get("recurrent_states", {})):
                yield from ((states, key) for key, state in states.items() if state is not None)
