"""What every task of the exporter provides, and the helpers that they share."""

import abc
import json
import warnings
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
import transformers
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.nn.utils import parametrize

from .._errors import Error, ErrorCode

TEXT = "The library opens at nine, and by noon every table near the window has been taken by someone with a notebook. "
USUAL_CONTEXT = 4096


@dataclass(frozen=True)
class Recorded:
    """A call of a method, with PyTorch's answer."""

    method: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


class Job(abc.ABC):
    """A loaded model. Its methods are called in the order in which they stand here."""

    purpose: str
    """Completes "Wrote the file, ...". """

    @abc.abstractmethod
    def __init__(self, source: str, context: int | None) -> None: ...

    @abc.abstractmethod
    def settings(self) -> dict[str, Any]:
        """The contents of task.json."""

    def texts(self) -> dict[str, str]:
        """Further blobs."""
        return {}

    def roles(self) -> dict[str, str]:
        return {}

    @abc.abstractmethod
    def record(self) -> list[Recorded]: ...

    @abc.abstractmethod
    def programs(self) -> dict[str, ExportedProgram]: ...


def refuse(message: str) -> NoReturn:
    raise Error(message, ErrorCode.UNSUPPORTED)


def refuse_context(context: int | None) -> None:
    if context is not None:
        raise Error("a context applies only to models that read text", ErrorCode.INVALID_ARGUMENT)


def choose_context(asked: int | None, limit: int | None, usual: int | None = None) -> int:
    if asked and limit and asked > limit:
        raise Error(f"the model was made for at most {limit} tokens, not {asked}", ErrorCode.INVALID_ARGUMENT)
    return asked or min(size for size in (limit, usual, USUAL_CONTEXT) if size)


def find_file(source: str, name: str) -> str | None:
    return transformers.utils.cached_file(source, name, _raise_exceptions_for_missing_entries=False)


def read_json(source: str, name: str) -> Any:
    """An empty dict if the file is missing."""
    if (path := find_file(source, name)) is None:
        return {}
    with open(path, "rb") as file:
        return json.load(file)


def load_model(auto_class: Any, source: str, unused: str = "\0") -> Any:
    """transformers fills missing weights with random numbers. Only those whose names hold `unused` may be missing."""
    model, loading = auto_class.from_pretrained(source, dtype=torch.float32, output_loading_info=True)
    if missing := sorted(name for name in loading["missing_keys"] if unused not in name):
        refuse(f"{source} is no whole {type(model).__name__}: it lacks the weight {missing[0]}")
    return model.eval().requires_grad_(False)


def load_tokenizer(source: str) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    # Without its files, transformers makes up a tokenizer of special tokens alone.
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.get_added_vocab()) + 2:
        refuse(f"{source} has no tokenizer that can be written as a tokenizer.json")
    return tokenizer


class Widened(nn.Module):
    def forward(self, stored: Tensor) -> Tensor:
        return stored.float()


def store_narrow(model: nn.Module) -> None:
    """Keeps each matrix in 16 bits where that loses nothing, as in most checkpoints. It is computed in float32."""
    plain = [module for module in model.modules() if not isinstance(module, parametrize.ParametrizationList)]
    owners = [(module, *named) for module in plain for named in module.named_parameters(recurse=False)]
    for module, name, weight in owners:
        if weight.dim() < 2 or not weight.is_floating_point():
            continue
        for dtype in (torch.bfloat16, torch.float16):
            if weight.dtype == torch.float32 and torch.equal(weight.to(dtype).float(), weight):
                weight.data = weight.data.to(dtype)
        if weight.dtype != torch.float32:
            parametrize.register_parametrization(module, name, Widened(), unsafe=True)


def trace(module: nn.Module, example: tuple[Tensor, ...], dynamic_shapes: Any = None) -> ExportedProgram:
    """Lowering measures a quantized model on the example, so it should be a real input."""
    store_narrow(module)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.export.export(module, tuple(tensor.clone() for tensor in example), dynamic_shapes=dynamic_shapes)
