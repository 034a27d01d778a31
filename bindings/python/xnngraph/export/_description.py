"""What a checkpoint says of itself: its tokenizer, template, limits and sampling defaults."""

import json
from typing import Any

import torch
import transformers

from .._errors import Error, ErrorCode
from ._decoder import Decoder

# transformers' own, where a generation config has none.
SAMPLING = {"temperature": 1.0, "top_k": 50, "top_p": 1.0, "min_p": 0.0, "repetition_penalty": 1.0}


def load(source: str) -> tuple[Any, Any]:
    if transformers.AutoConfig.from_pretrained(source).is_encoder_decoder:
        raise Error(f"{source} has an encoder, and only decoders can be exported", ErrorCode.UNSUPPORTED)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    # Without its files, transformers makes up a tokenizer of special tokens alone.
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.get_added_vocab()) + 2:
        raise Error(f"{source} has no tokenizer that can be written as a tokenizer.json", ErrorCode.UNSUPPORTED)
    model, loading = transformers.AutoModelForCausalLM.from_pretrained(
        source, dtype=torch.float32, output_loading_info=True
    )
    if missing := sorted(loading["missing_keys"]):
        raise Error(f"{source} is no whole language model: it lacks the weight {missing[0]}", ErrorCode.UNSUPPORTED)
    return model.eval().requires_grad_(False), tokenizer


def choose_context(model: Any, asked: int | None, default: int) -> int:
    limit = getattr(model.config.get_text_config(decoder=True), "max_position_embeddings", None)
    if asked and limit and asked > limit:
        raise Error(f"the model was made for at most {limit} tokens, not {asked}", ErrorCode.INVALID_ARGUMENT)
    return asked or min(limit or default, default)


def blobs(model: Any, tokenizer: Any, decoder: Decoder) -> dict[str, bytes]:
    config = model.generation_config
    defaults = {
        name: own if (own := getattr(config, name, None)) is not None else usual for name, usual in SAMPLING.items()
    }
    if not config.do_sample:
        defaults["temperature"] = 0
    stop = config.eos_token_id if config.eos_token_id is not None else tokenizer.eos_token_id
    generation = {
        "context": decoder.context,
        "stop_ids": [] if stop is None else [stop] if isinstance(stop, int) else list(stop),
        "defaults": defaults,
        "variables": tokenizer.special_tokens_map,
        "rewind": decoder.cache.rewind,
    }
    texts = {"generation.json": json.dumps(generation), "tokenizer.json": tokenizer.backend_tokenizer.to_str()}
    templates = (
        tokenizer.chat_template if isinstance(tokenizer.chat_template, dict) else {"default": tokenizer.chat_template}
    )
    for name, key in (("chat_template.jinja", "default"), ("tool_template.jinja", "tool_use")):
        if templates.get(key):
            texts[name] = templates[key]
    return {name: text.encode() for name, text in texts.items()}
