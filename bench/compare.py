#!/usr/bin/env python3
"""Times xnngraph and its peers in turn on prepared cases, and prints a line of JSON for each engine on each.

  compare.py XNNGRAPH CASE_DIR... [--llm-peers DIR] [--threads N] [--seconds S]

A case needs `peers.py prepare`; smollm2_8da4w needs `peers_llm.py prepare DIR` and --llm-peers DIR. The engines take
short turns, and each is compared with xnngraph turn by turn, so that a machine whose speed drifts treats them alike.
Run it on an idle one. tables.py reads the lines.
"""

import argparse
import json
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from process import touch_free_memory

HERE = Path(__file__).parent
Command = list[str | Path]
Figures = dict[str, float]
TURN_SECONDS, LEAST_TURNS, DECODER_TURNS = 0.06, 7, 3


def output(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-1000:]}")
    return done.stdout


def typical(turns: Mapping[str, list[Figures]]) -> dict[str, Figures]:
    """Our median of each figure; and for a peer, that times the median of its ratio to ours in the same turn."""
    ours = turns["xnngraph"]
    return {
        name: {
            key: median(our[key] for our in ours)
            * median(their[key] / our[key] for our, their in zip(ours, theirs, strict=False))
            for key in ours[0]
        }
        for name, theirs in turns.items()
    }


def race(runners: Mapping[str, tuple[Path, str]], threads: int, seconds: float) -> dict[str, Figures]:
    """Each runner is a case and an engine. One that waits is stopped, so that its threads cannot spin."""
    starts: dict[str, Figures] = {}
    turns: dict[str, list[Figures]] = {name: [] for name in runners}
    servers: dict[str, subprocess.Popen[str]] = {}

    def hear(server: subprocess.Popen[str]) -> Figures:
        if not (line := server.stdout.readline() if server.stdout else ""):
            sys.exit(f"this failed: {server.args!r}")
        server.send_signal(signal.SIGSTOP)
        return dict(json.loads(line))

    with ExitStack() as stack:
        for name, (case, engine) in runners.items():
            command = [sys.executable, str(HERE / "engines.py"), str(case), engine, str(threads)]
            servers[name] = stack.enter_context(
                subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
                )
            )
            stack.callback(servers[name].kill)
            starts[name] = hear(servers[name])
        end = time.monotonic() + seconds
        while len(turns["xnngraph"]) < LEAST_TURNS or time.monotonic() < end:
            for name, server in servers.items():
                server.send_signal(signal.SIGCONT)
                print(TURN_SECONDS, file=server.stdin, flush=True)
                turns[name].append(hear(server))
            if len(turns["xnngraph"]) == 3:  # A peer that is far behind another by now will not be the best.
                times = {name: figures["ms"] for name, figures in typical(turns).items() if name != "xnngraph"}
                for name in (name for name, ms in times.items() if ms > 1.7 * min(times.values())):
                    del servers[name]
    return {name: starts[name] | figures for name, figures in typical(turns).items()}


def race_decoders(args: argparse.Namespace, model: Path) -> dict[str, Figures]:
    threads = ["--threads", str(args.threads)]
    commands: dict[str, Command] = {
        "xnngraph": [args.tool, "bench", model, "--json", "--prefill", "128", "--decode", "64", *threads]
    }
    for peer in json.loads((args.llm_peers / "peers.json").read_text()):
        commands[peer] = [sys.executable, HERE / "peers_llm.py", "time", args.llm_peers, "--peer", peer, *threads]
    turns: dict[str, list[Figures]] = {name: [] for name in commands}
    for _ in range(DECODER_TURNS):
        for name, command in commands.items():
            touch_free_memory(model)
            report = json.loads("{" + output(command).partition("{")[2])
            turns[name].append({key: report[key] for key in ("prefill_tok_s", "decode_tok_s", "load_ms", "rss_mb")})
    return typical(turns)


def measure(args: argparse.Namespace, case: Path) -> dict[str, Figures]:
    output([args.tool, "lower", case / "model.pt2", "-o", case / "model.xnng"])
    if case.name == "smollm2_8da4w":
        return race_decoders(args, case / "model.xnng")
    peers = [peer for peer, record in json.loads((case / "peers.json").read_text()).items() if "error" not in record]
    return race({engine: (case, engine) for engine in ("xnngraph", *peers)}, args.threads, args.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tool", type=Path)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--llm-peers", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=7, help="of turns, for each case")
    args = parser.parse_args()
    if not args.llm_peers and any(case.name == "smollm2_8da4w" for case in args.cases):
        parser.error("smollm2_8da4w needs --llm-peers")
    for case in args.cases:
        for engine, figures in measure(args, case).items():
            print(json.dumps({"model": case.name, "engine": engine, "threads": args.threads, **figures}), flush=True)


if __name__ == "__main__":
    main()
