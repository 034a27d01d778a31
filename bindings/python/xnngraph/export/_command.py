import argparse
import sys
from typing import Any

from .._errors import Error
from ._export import export

AS_LOWER = "as for `xnngraph lower`"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="xnngraph-export",
        description="Turns a Hugging Face model into one file that can generate, transcribe, embed or classify.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("source", metavar="SOURCE", help="a model's name on the hub, or its folder")
    parser.add_argument("-o", "--output", dest="destination", metavar="OUT", required=True, help="the .xnng to write")
    parser.add_argument("--context", type=int, metavar="N", help="the most tokens (default: the model's, or 4096)")
    parser.add_argument("--quantize", choices=["int8", "dynamic-int8", "8da4w", "float16", "auto"], help=AS_LOWER)
    parser.add_argument("--calibrate", nargs="+", metavar="CALL", help="typical inputs, as .npz files")
    parser.add_argument("--group-size", type=int, metavar="N", help="weights per scale for 8da4w (default: 32)")
    parser.add_argument("--skip", action="append", metavar="PATTERN", help="keep the modules that match in float")
    parser.add_argument("--cache-bits", type=int, choices=[16, 8], help=AS_LOWER)
    for limit in ("--most-mb", "--most-kl", "--least-sqnr"):
        parser.add_argument(limit, type=float, metavar="X", help=AS_LOWER)
    for flag in (
        "--round-only",
        "--fully-delegated",
        "--quantized-inputs",
        "--quantized-outputs",
        "--last-logits-only",
    ):
        parser.add_argument(flag, action="store_true", help=AS_LOWER)
    return parser


def main(arguments: list[str] | None = None) -> int:
    options: dict[str, Any] = vars(_parser().parse_args(arguments))
    try:
        print(export(**options, report=lambda stage: print(f"{stage}...", file=sys.stderr, flush=True)), end="")
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0
