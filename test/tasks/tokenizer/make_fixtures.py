"""Trains a small tokenizer of each kind, and records the tokenizers wheel's answers beside it.

Given tokenizer.json files, it records the answers for those instead, and on far more text. To check them:
    make_fixtures.py --output FOLDER FILE... && XG_TOKENIZER_FIXTURES=FOLDER tasks_test
"""

import argparse
import io
import json
import random
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

TEXTS = [
    "",
    " ",
    "Hello, world! It's 2024; they'VE paid $1234.50, and I do not mind.",
    "  two  spaces\tand a tab \r\n\r\n  then lines\n",
    "naïve café, cafe\u0301, İstanbul, ΟΔΟΣ, ﬁne ＡＢ ½ x² 한국어 \u1112\u1161\u11ab 가\u11a7",
    "日本語と中文 👩‍👩‍👧 🇫🇷 \U0010ffff \x00\x7f\u00a0\u180e\u200b\ufeff\ufffd a\u0345\u0323\u0301\u0334",
    "<s>the</s> <s> then <mask>  a<mask>b <tool> word sword words Loud loud<unk> <0x41> ▁the",
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa .......... 0000000 --- " + "the" * 40,
]
CORPUS = [TEXTS[2], TEXTS[3], "the then there other words, naïve café 日本 aaaa ... 000 is in it"] * 3
WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
WORDS += r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
SPECIAL = ["<unk>", "<s>", "</s>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def trained(model: Any, trainer: Any, **parts: Any) -> Tokenizer:
    tokenizer = Tokenizer(model)
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    tokenizer.train_from_iterator(CORPUS, trainer)
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True, normalized=False)])
    tokenizer.add_tokens([AddedToken("<tool>", rstrip=True), AddedToken("word", single_word=True), AddedToken("Loud")])
    return tokenizer


def bpe(size: int, alphabet: tuple[str, ...] = (), **options: Any) -> tuple[Any, Any]:
    affixes = {name: value for name, value in options.items() if name.endswith("fix")}
    trainer = trainers.BpeTrainer(vocab_size=size, special_tokens=SPECIAL, initial_alphabet=list(alphabet), **affixes)
    return models.BPE(**options), trainer


def with_bytes(tokenizer: Tokenizer) -> Tokenizer:
    config = json.loads(tokenizer.to_str())
    model = config["model"]
    model["byte_fallback"] = True
    if model["type"] == "BPE":
        model["vocab"] |= {token: len(model["vocab"]) + i for i, token in enumerate(BYTES)}
    else:
        model["vocab"] += [[token, 0.0] for token in BYTES]
    return Tokenizer.from_str(json.dumps(config))


def charsmap() -> bytes:
    with TemporaryDirectory() as folder:
        rules, model = Path(folder, "rules.tsv"), io.BytesIO()
        rules.write_text("FB01\t66 69\nFF21\t41\n65 301\tE9\n9\t20\nA\t20\n200B\t\nB2\t32\n")
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS),
            model_writer=model,
            model_type="char",
            normalization_rule_tsv=str(rules),
            minloglevel=2,
        )
    return bytes(sentencepiece_model_pb2.ModelProto.FromString(model.getvalue()).normalizer_spec.precompiled_charsmap)


def kinds() -> Iterator[tuple[str, Tokenizer]]:
    alphabet = tuple(pre.ByteLevel.alphabet())
    opening = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    pieces = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    fallback = {"unk_token": "<unk>", "fuse_unk": True}
    unigram = trainers.UnigramTrainer(vocab_size=80, special_tokens=SPECIAL, unk_token="<unk>")

    parts = {"pre_tokenizer": pre.Sequence([pre.Digits(True), pre.ByteLevel(True)]), "decoder": decoders.ByteLevel()}
    roberta = processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
    yield "byte_level", trained(*bpe(320, alphabet), **parts, post_processor=roberta)

    parts["pre_tokenizer"] = pre.Sequence([pre.Split(Regex(WORDS), "isolated"), pre.ByteLevel(False, use_regex=False)])
    parts |= {"normalizer": norm.NFC(), "post_processor": processors.Sequence([processors.ByteLevel(), opening])}
    yield "split_bytes", trained(*bpe(320, alphabet, ignore_merges=True), **parts)

    parts = {"decoder": decoders.Sequence([*pieces, decoders.Strip(" ", 1, 0)]), "post_processor": opening}
    spaces = norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")])
    yield "byte_fallback", with_bytes(trained(*bpe(120, **fallback), **parts, normalizer=spaces))
    first = pre.Metaspace(prepend_scheme="first", split=False)
    yield "metaspace_first", with_bytes(trained(*bpe(120, **fallback), **parts, pre_tokenizer=first))

    parts = {"normalizer": norm.Replace(" ", "▁"), "pre_tokenizer": pre.Split("▁", "merged_with_previous")}
    yield "unigram_bytes", with_bytes(trained(models.Unigram(), unigram, **parts, decoder=decoders.Sequence(pieces)))

    steps = [norm.Precompiled(charsmap()), norm.Strip(False, True), norm.Replace(Regex(" {2,}"), " ")]
    parts = {"normalizer": norm.Sequence(steps), "pre_tokenizer": pre.Metaspace(), "decoder": decoders.Metaspace()}
    yield "unigram", trained(models.Unigram(), unigram, **parts)

    parts = {
        "normalizer": norm.BertNormalizer(),
        "pre_tokenizer": pre.BertPreTokenizer(),
        "decoder": decoders.WordPiece(),
    }
    parts["post_processor"] = processors.BertProcessing(("</s>", 2), ("<s>", 1))
    trainer = trainers.WordPieceTrainer(vocab_size=120, special_tokens=SPECIAL)
    tokenizer = trained(models.WordPiece(unk_token="<unk>"), trainer, **parts)
    tokenizer.enable_truncation(30, direction="left")
    tokenizer.enable_padding(pad_to_multiple_of=4)
    yield "word_piece", tokenizer

    parts = {"normalizer": norm.Sequence([norm.Nmt(), norm.NFKD(), norm.StripAccents(), norm.Lowercase()])}
    parts["pre_tokenizer"] = pre.Sequence([pre.Whitespace(), pre.Digits(False), pre.Punctuation("merged_with_next")])
    yield (
        "affixes",
        trained(*bpe(120, unk_token="<unk>", continuing_subword_prefix="##", end_of_word_suffix="@"), **parts),
    )

    splits = [pre.Split(Regex(r"\w+|[^(\s|[.,])]"), "removed", invert=True), pre.CharDelimiterSplit("e")]
    parts = {"normalizer": norm.Sequence([norm.NFKC(), norm.Strip()]), "pre_tokenizer": pre.Sequence(splits)}
    yield "inverted", trained(*bpe(100, **fallback), **parts)


def random_text(rng: random.Random) -> str:
    def part() -> str:
        if rng.random() < 0.6:
            text = rng.choice(TEXTS[2:])
            start = rng.randrange(len(text))
            return text[start : start + rng.randint(1, 9)]
        return chr(rng.randrange(*rng.choice([(0, 0x100), (0x300, 0x370), (0, 0x3400), (0xE000, 0x20000)])))

    return "".join(part() for _ in range(rng.randint(1, 8)))


def answers(tokenizer: Tokenizer, count: int) -> Iterator[dict[str, Any]]:
    rng = random.Random(1)
    texts = TEXTS + [random_text(rng) for _ in range(count)]
    if count > 1000:
        codes = [*range(0xD800), *range(0xE000, 0x20000), *range(0xE0000, 0xE0200)]
        texts += ["".join(f"A{chr(code)}1 ª{chr(code)}" for code in codes[i : i + 4]) for i in range(0, len(codes), 4)]
    for text in texts:
        ids = tokenizer.encode(text).ids
        yield {"text": text, "ids": ids, "decoded": tokenizer.decode(ids, skip_special_tokens=False)}
    for _ in range(count // 2):
        ids = [rng.randrange(min(tokenizer.get_vocab_size() + 2, rng.choice([400, 10**6]))) for _ in range(8)]
        yield {"ids": ids, "decoded": tokenizer.decode(ids, skip_special_tokens=False), "plain": tokenizer.decode(ids)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "fixtures")
    arguments = parser.parse_args()
    arguments.output.mkdir(exist_ok=True)
    given = [(file.stem, file.read_text()) for file in arguments.files]
    for name, config in given or [(name, tokenizer.to_str()) for name, tokenizer in kinds()]:
        if name == "byte_level" and not given:  # The older form of merges.
            older = json.loads(config)
            older["model"]["merges"] = [" ".join(pair) for pair in older["model"]["merges"]]
            config = json.dumps(older, ensure_ascii=False)
        (arguments.output / f"{name}.json").write_text(config + "\n")
        rows = answers(Tokenizer.from_str(config), 3000 if given else 16)
        lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows)
        (arguments.output / f"{name}.answers").write_text("".join(lines))


if __name__ == "__main__":
    main()
