"""Models that write text: decoders, and decoders behind an encoder of text."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from ._decoder import ROLES, Decoder, Memory
from ._job import TEXT, Job, Recorded, choose_context, load_model, load_tokenizer, refuse, trace

# transformers' own, where a generation config has none.
SAMPLING = {"temperature": 1.0, "top_k": 50, "top_p": 1.0, "min_p": 0.0, "repetition_penalty": 1.0}
ID_RULES = ("suppress_tokens", "begin_suppress_tokens", "forced_bos_token_id", "forced_eos_token_id")
COUNT_RULES = ("min_length", "min_new_tokens", "no_repeat_ngram_size")


def as_ids(value: Any) -> list[int]:
    return [] if value is None else [value] if isinstance(value, int) else list(value)


def token_rules(config: Any) -> dict[str, Any]:
    rules: dict[str, Any] = {name: as_ids(getattr(config, name, None)) for name in ID_RULES}
    for word in config.bad_words_ids or []:
        if len(word) > 1:
            refuse("the generation config forbids a word of several tokens, which cannot be enforced")
        if word[0] not in as_ids(config.eos_token_id):
            rules["suppress_tokens"] += word
    for name in ("encoder_no_repeat_ngram_size", "sequence_bias", "exponential_decay_length_penalty"):
        if getattr(config, name, None):
            refuse(f"the generation config sets {name}, which cannot be followed")
    return rules | {name: getattr(config, name, None) for name in COUNT_RULES}


def position_limit(model: Any) -> int | None:
    return getattr(model.config.get_text_config(decoder=True), "max_position_embeddings", None)


class Generation(Job):
    def __init__(self, source: str, context: int | None) -> None:
        self.tokenizer = load_tokenizer(source)
        self.ids = torch.tensor(self.tokenizer(TEXT * 8, verbose=False)["input_ids"])
        self.decoder = self.load(source, context)
        self.purpose = f"to generate up to {self.decoder.context} tokens"

    def load(self, source: str, context: int | None) -> Decoder:
        model = load_model(transformers.AutoModelForCausalLM, source)
        return Decoder(model, choose_context(context, position_limit(model)))

    def settings(self) -> dict[str, Any]:
        config = self.decoder.model.generation_config
        defaults = {
            name: usual if (own := getattr(config, name, None)) is None else own for name, usual in SAMPLING.items()
        }
        return {
            "task": "generate",
            "context": self.decoder.context,
            "stop_ids": as_ids(config.eos_token_id) or as_ids(self.tokenizer.eos_token_id),
            "rules": token_rules(config),
            "defaults": defaults if config.do_sample else defaults | {"temperature": 0},
            "variables": self.tokenizer.special_tokens_map,
            "rewind": self.decoder.cache.rewind,
        }

    def texts(self) -> dict[str, str]:
        given = self.tokenizer.chat_template
        templates = given if isinstance(given, dict) else {"default": given}
        names = {"chat_template.jinja": "default", "tool_template.jinja": "tool_use"}
        found = {name: templates[key] for name, key in names.items() if templates.get(key)}
        return {"tokenizer.json": self.tokenizer.backend_tokenizer.to_str(), **found}

    def roles(self) -> dict[str, str]:
        return ROLES

    def record(self) -> list[Recorded]:
        return self.decoder.record(self.ids)

    def programs(self) -> dict[str, ExportedProgram]:
        return self.decoder.programs(self.ids)


class TextEncoder(nn.Module):
    def __init__(self, model: Any, memory: Memory) -> None:
        super().__init__()
        self.model, self.memory = model, memory

    def forward(self, source_ids: Tensor) -> dict[str, Tensor]:
        return self.memory.fill(self.model, self.model.get_encoder()(input_ids=source_ids)[0])


class Translation(Generation):
    """The context bounds the source and the answer, each by itself."""

    def load(self, source: str, context: int | None) -> Decoder:
        model = load_model(transformers.AutoModelForSeq2SeqLM, source)
        context = choose_context(context, position_limit(model), self.tokenizer.model_max_length)
        self.source = self.ids[None, : min(context, 24)]
        self.hidden = model.get_encoder()(input_ids=self.source)[0]
        memory = Memory(model, self.hidden, context, varies=True)
        self.encoder = TextEncoder(model, memory)
        return Decoder(model, context, memory)

    def settings(self) -> dict[str, Any]:
        config = self.decoder.model.generation_config
        start = as_ids(config.decoder_start_token_id) or as_ids(config.bos_token_id)
        return super().settings() | {
            "start_ids": start or refuse("the model names no token for its decoder to start from")
        }

    def record(self) -> list[Recorded]:
        return [
            Recorded("encode", (self.source,), (self.hidden[:, 0],)),
            *self.decoder.record(self.ids, input_ids=self.source),
        ]

    def programs(self) -> dict[str, ExportedProgram]:
        shapes = ({1: Dim("source", min=1, max=self.decoder.context)},)
        return {"encode": trace(self.encoder, (self.source,), shapes), **super().programs()}
