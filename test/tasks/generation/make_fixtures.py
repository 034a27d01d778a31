"""Writes fixtures/: tiny language models with random weights, and transformers' answers. Needs xnngraph[export]."""

import json
import tempfile
from pathlib import Path

import tokenizers
import torch
import transformers

from xnngraph.export import export

FOLDER = Path(__file__).parent / "fixtures"
CONTEXT = 96
PROMPT = "Why is the sky blue?"
TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": CONTEXT,
    "tie_word_embeddings": False,
}
MODELS = {
    "float": ("llama", {}, None),
    "int8": ("llama", {}, "dynamic-int8"),
    "int4": ("llama", {}, "8da4w"),
    "window": ("mistral", {"sliding_window": 6}, None),
    "recurrent": ("lfm2", {"layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False}, None),
}


def make_tokenizer():
    """One token for each printable character, so that any sequence of them is read back as it was."""
    special = ["<|start|>", "<|end|>"]
    vocabulary = {token: index for index, token in enumerate([*special, "\n", *map(chr, range(32, 127))])}
    inner = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    inner.decoder = tokenizers.decoders.Fuse()
    inner.add_special_tokens(special)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<|end|>", chat_template=TEMPLATE)


def make_model(kind, config, vocabulary):
    torch.manual_seed(1)
    ids = {"vocab_size": vocabulary, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(kind, **SIZES, **config, **ids)
    )
    for weight in model.requires_grad_(False).parameters():
        if weight.dim() > 1:
            weight.copy_(weight.normal_(std=1.5 * weight[0].numel() ** -0.5).bfloat16())
    model.lm_head.weight[:2] = 0  # It never ends by itself.
    return model.eval()


def main():
    tokenizer, wanted = make_tokenizer(), {}
    messages = [{"role": "user", "content": PROMPT}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)["input_ids"]
    for name, (kind, config, scheme) in MODELS.items():
        model = make_model(kind, config, len(tokenizer))
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
            print(export(folder, FOLDER / f"{name}.xnng", quantize=scheme))
        if scheme is None:
            made = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=40)
            wanted[name] = made[0, len(prompt) :].tolist()
    (FOLDER / "greedy.json").write_text(json.dumps(wanted) + "\n")


if __name__ == "__main__":
    main()
