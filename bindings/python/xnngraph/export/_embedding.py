"""Models that give a vector for a text, by the files that sentence-transformers saves. Without those, the mean."""

from collections.abc import Callable
from typing import Any

import safetensors.torch
import tokenizers
import torch
import transformers
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from ._job import TEXT, Job, Recorded, choose_context, find_file, load_model, load_tokenizer, read_json, refuse, trace

LARGEST_BATCH = 64


def _weighted_mean(hidden: Tensor, weights: Tensor) -> Tensor:
    return (hidden * weights).sum(1) / weights.sum(1)


# Each takes [texts, tokens, width] and a mask [texts, tokens, 1]. An older configuration has a flag for each, so named.
POOLINGS: dict[str, tuple[str, Callable[[Tensor, Tensor], Tensor]]] = {
    "cls": ("cls_token", lambda hidden, mask: hidden[:, 0]),
    "max": ("max_tokens", lambda hidden, mask: hidden.masked_fill(mask == 0, -torch.inf).amax(1)),
    "mean": ("mean_tokens", _weighted_mean),
    "mean_sqrt_len_tokens": ("mean_sqrt_len_tokens", lambda hidden, mask: (hidden * mask).sum(1) / mask.sum(1).sqrt()),
    "weightedmean": ("weightedmean_tokens", lambda hidden, mask: _weighted_mean(hidden, mask * mask.cumsum(1))),
    "lasttoken": (
        "lasttoken",
        lambda hidden, mask: _weighted_mean(hidden, mask * (mask.cumsum(1) == mask.sum(1, True))),
    ),
}


class Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors)


def load_dense(source: str, folder: str) -> nn.Module:
    config, weights = read_json(source, f"{folder}/config.json"), find_file(source, f"{folder}/model.safetensors")
    activation = config.get("activation_function") or "torch.nn.Tanh"
    if weights is None or not activation.startswith("torch.nn.") or config.get("use_residual"):
        refuse(f"{folder} is no plain dense layer in a model.safetensors")
    linear = nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
    nn.ModuleDict({"linear": linear}).load_state_dict(safetensors.torch.load_file(weights))
    return nn.Sequential(linear, getattr(nn, activation.rpartition(".")[2])())


class Pooled(nn.Module):
    def __init__(self, source: str, model: Any, options: dict[str, Any]) -> None:
        super().__init__()
        self.model, self.modes, self.head, self.width = model, ["mean"], nn.Sequential(), options.get("truncate_dim")
        for module in read_json(source, "modules.json"):
            package, kind, folder = module["type"].partition(".")[0], module["type"].rpartition(".")[2], module["path"]
            if package != "sentence_transformers" or kind not in ("Transformer", "Pooling", "Dense", "Normalize"):
                refuse(f"{source} has a module of the type {module['type']}, which cannot be exported")
            if kind == "Pooling":
                config = read_json(source, f"{folder}/config.json")
                if options.get("default_prompt_name") and not config.get("include_prompt", True):
                    refuse(f"{source} leaves its prompt out of the pooling, which cannot be exported")
                flagged = [mode for mode, (flag, _) in POOLINGS.items() if config.get(f"pooling_mode_{flag}")]
                named = config.get("pooling_mode") or flagged or refuse(f"{folder}/config.json names no pooling")
                self.modes = [named] if isinstance(named, str) else named
            elif kind != "Transformer":
                self.head.append(Normalize() if kind == "Normalize" else load_dense(source, folder))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> dict[str, Tensor]:
        hidden = self.model(input_ids=input_ids, attention_mask=attention_mask)[0]
        pooled = [POOLINGS[mode][1](hidden, attention_mask[..., None].float()) for mode in self.modes]
        return {"vectors": self.head(torch.cat(pooled, 1))[:, : self.width]}


class Embedding(Job):
    def __init__(self, source: str, context: int | None) -> None:
        self.tokenizer = tokenizer = load_tokenizer(source)
        has_decoder = transformers.AutoConfig.from_pretrained(source).is_encoder_decoder
        model = load_model(
            transformers.AutoModelForTextEncoding if has_decoder else transformers.AutoModel, source, "pooler."
        )
        model.config.use_cache = False
        self.reading = read_json(source, "sentence_bert_config.json")
        self.options = read_json(source, "config_sentence_transformers.json")
        self.module = Pooled(source, model, self.options).eval()
        limit = getattr(model.config, "max_position_embeddings", None)
        own = self.reading.get("max_seq_length") or min(limit or 1 << 20, tokenizer.model_max_length)
        self.context = choose_context(context or (own if own < 1 << 20 else None), limit)
        self.purpose = f"to embed texts of up to {self.context} tokens"
        rows = tokenizer([TEXT, TEXT[:25]], truncation=True, max_length=self.context)["input_ids"]
        self.rows = [torch.tensor(row) for row in rows]
        self.batch = (
            nn.utils.rnn.pad_sequence(self.rows, batch_first=True, padding_value=tokenizer.pad_token_id or 0),
            nn.utils.rnn.pad_sequence([torch.ones_like(row) for row in self.rows], batch_first=True),
        )
        # Each text by itself, so that the check shows whether padding changes anything.
        self.wanted = torch.cat([self.module(row[None], torch.ones_like(row)[None])["vectors"] for row in self.rows])

    def settings(self) -> dict[str, Any]:
        return {
            "task": "embed",
            "dimensions": self.wanted.shape[1],
            "context": self.context,
            "batch": LARGEST_BATCH,
            "padding_id": self.tokenizer.pad_token_id or 0,
            "prompt": self.options.get("prompts", {}).get(self.options.get("default_prompt_name")),
        }

    def texts(self) -> dict[str, str]:
        inner = tokenizers.Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())
        inner.no_padding()
        inner.enable_truncation(self.context, direction=self.tokenizer.truncation_side)
        if self.reading.get("do_lower_case"):
            steps = [tokenizers.normalizers.Lowercase(), inner.normalizer]
            inner.normalizer = tokenizers.normalizers.Sequence([step for step in steps if step is not None])
        return {"tokenizer.json": inner.to_str()}

    def record(self) -> list[Recorded]:
        return [Recorded("forward", self.batch, (self.wanted,))]

    def programs(self) -> dict[str, ExportedProgram]:
        shape = {0: Dim("texts", min=1, max=LARGEST_BATCH), 1: Dim("tokens", min=1, max=self.context)}
        return {"forward": trace(self.module, self.batch, (shape, shape))}
