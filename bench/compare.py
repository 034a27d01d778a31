#!/usr/bin/env python3
"""Times xnngraph and its peers in turn on prepared cases, and prints a line of JSON for each engine on each.

  compare.py XNNGRAPH CASE_DIR... [--llm-peers DIR] [--threads N] [--rounds N]

A case needs `peers.py prepare`; smollm2_8da4w needs `peers_llm.py prepare DIR` and --llm-peers DIR. The engines take
short turns, so that a machine whose speed drifts treats them alike. Run it on an idle one. tables.py reads the lines.
"""

import argparse
import json
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).parent
Command = list[str | Path]
Figures = dict[str, float]
TURN_SECONDS = 0.15


def output(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-1000:]}")
    return done.stdout


def keep_best(figures: Figures, new: Figures) -> None:
    for key, value in new.items():
        best = max if key.endswith("_tok_s") or key == "rss_mb" else min
        figures[key] = best(figures.get(key, value), value)


def race(runners: Mapping[str, tuple[Path, str]], threads: int, rounds: int) -> dict[str, Figures]:
    """Each runner is a case and an engine. One that waits is stopped, so that its threads cannot spin."""
    results: dict[str, Figures] = {name: {} for name in runners}
    servers: dict[str, subprocess.Popen[str]] = {}

    def hear(name: str) -> None:
        server = servers[name]
        if not (line := server.stdout.readline() if server.stdout else ""):
            sys.exit(f"this failed: {server.args!r}")
        server.send_signal(signal.SIGSTOP)
        keep_best(results[name], json.loads(line))

    with ExitStack() as stack:
        for name, (case, engine) in runners.items():
            command = [sys.executable, str(HERE / "engines.py"), str(case), engine, str(threads)]
            servers[name] = stack.enter_context(
                subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
                )
            )
            stack.callback(servers[name].kill)
            hear(name)
        for turn in range(rounds):
            for name, server in servers.items():
                # One that is twice as slow as a peer after two turns will not be the best.
                rivals = [figures["min_ms"] for other, figures in results.items() if turn > 1 and other != "xnngraph"]
                if name != "xnngraph" and rivals and results[name]["min_ms"] > 2 * min(rivals):
                    continue
                server.send_signal(signal.SIGCONT)
                print(TURN_SECONDS, file=server.stdin, flush=True)
                hear(name)
    return results


def race_decoders(args: argparse.Namespace, model: Path) -> dict[str, Figures]:
    threads = ["--threads", str(args.threads)]
    commands: dict[str, Command] = {
        "xnngraph": [args.tool, "bench", model, "--json", "--prefill", "128", "--decode", "64", *threads]
    }
    for peer in json.loads((args.llm_peers / "peers.json").read_text()):
        commands[peer] = [sys.executable, HERE / "peers_llm.py", "time", args.llm_peers, "--peer", peer, *threads]
    results: dict[str, Figures] = {name: {} for name in commands}
    for _ in range(2):
        for name, command in commands.items():
            report = json.loads("{" + output(command).partition("{")[2])
            keep_best(
                results[name], {key: report[key] for key in ("prefill_tok_s", "decode_tok_s", "load_ms", "rss_mb")}
            )
    return results


def measure(args: argparse.Namespace, case: Path) -> dict[str, Figures]:
    output([args.tool, "lower", case / "model.pt2", "-o", case / "model.xnng"])
    if case.name == "smollm2_8da4w":
        return race_decoders(args, case / "model.xnng")
    peers = [peer for peer, record in json.loads((case / "peers.json").read_text()).items() if "error" not in record]
    return race({engine: (case, engine) for engine in ("xnngraph", *peers)}, args.threads, args.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tool", type=Path)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--llm-peers", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if not args.llm_peers and any(case.name == "smollm2_8da4w" for case in args.cases):
        parser.error("smollm2_8da4w needs --llm-peers")
    for case in args.cases:
        for engine, figures in measure(args, case).items():
            print(json.dumps({"model": case.name, "engine": engine, "threads": args.threads, **figures}), flush=True)


if __name__ == "__main__":
    main()
