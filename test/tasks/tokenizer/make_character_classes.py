"""Writes tasks/text/tokenizer/character_classes.inc, by asking the tokenizers wheel about every character."""

from collections.abc import Callable
from pathlib import Path
from textwrap import fill

import tokenizers
from tokenizers import normalizers, pre_tokenizers

OUTPUT = Path(__file__).resolve().parents[3] / "tasks/text/tokenizer/character_classes.inc"
# The other planes hold only ideographs, private characters and nothing, so their ends speak for them.
PROBED = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200)]
PROBED += [0xEFFFF, 0xF0000, 0xFFFFD, 0xFFFFE, 0xFFFFF, 0x100000, 0x10FFFD, 0x10FFFE]

clean = normalizers.BertNormalizer(True, False, False, False).normalize_str
unaccented = normalizers.BertNormalizer(False, False, True, False).normalize_str
unmarked = normalizers.StripAccents().normalize_str
nfd, nfkd = normalizers.NFD().normalize_str, normalizers.NFKD().normalize_str
punctuation, digits = pre_tokenizers.Punctuation(), pre_tokenizers.Digits()
words = pre_tokenizers.Whitespace()

CLASSES: dict[str, Callable[[str], bool]] = {
    "Unclean": lambda c: not clean(c),
    "Nonspacing": lambda c: not unaccented(c),
    "Mark": lambda c: not unmarked(c),
    "Punctuation": lambda c: len(punctuation.pre_tokenize_str(f"a{c}a")) == 3,
    "Numeric": lambda c: len(digits.pre_tokenize_str(f"a{c}a")) == 3,
    "Word": lambda c: len(words.pre_tokenize_str(f"a{c}a")) == 1,
    "Decomposing": lambda c: nfkd(c) != c,
    # Between the highest combining class and the lowest, only a starter prevents a swap.
    "Combining": lambda c: nfd(c) == c and nfd(f"\u0345{c}\u0334") != f"\u0345{c}\u0334",
}


def edges(holds: Callable[[str], bool]) -> list[int]:
    found: list[int] = []
    for code in PROBED:
        if holds(chr(code)) != (len(found) % 2 == 1):
            found.append(code)
    return found


def main() -> None:
    text = f"// Written by test/tasks/tokenizer/{Path(__file__).name} from tokenizers {tokenizers.__version__}.\n"
    text += "// Each list has the characters at which its class begins and ends, by turns.\n"
    for name, holds in CLASSES.items():
        rows = fill(", ".join(map(hex, edges(holds))), 118, initial_indent="    ", subsequent_indent="    ")
        text += f"\nconstexpr char32_t k{name}Edges[] = {{\n{rows}}};\n"
    OUTPUT.write_text(text)


if __name__ == "__main__":
    main()
