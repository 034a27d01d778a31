"""Turns compare.py's lines into Markdown, or into a bar chart: tables.py speed|error|start|chart RESULTS.jsonl

A ratio is against whichever peer is best at that figure. Above 1, xnngraph is ahead.
"""

import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

Results = dict[tuple[str, int], dict[str, dict[str, float]]]  # By model and threads, and then by engine.

SPEEDS = {"ms": "", "prefill_tok_s": ", prefill", "decode_tok_s": ", decode"}
NAMES = {"executorch": "ET", "onnxruntime": "ORT", "openvino": "OV", "mnn": "MNN"}
SERIES = (("one thread", "#2563eb"), ("two threads", "#f59e0b"))
LEFT, TOP, ROW, WIDTH = 190, 50, 30, 720


def rounded(figure: float) -> str:
    return f"{figure:.3g}" if figure < 999 else f"{figure:.0f}"


@dataclass
class Lead:
    ours: float
    ratio: float
    peer: str

    def cells(self, unit: str = "") -> list[str]:
        return [rounded(self.ours) + unit, f"{self.ratio:.2f} {NAMES.get(self.peer, self.peer)}"]


def read(path: Path) -> Results:
    results: Results = defaultdict(dict)
    for line in map(json.loads, path.read_text().splitlines()):
        results[line["model"], line["threads"]][line["engine"]] = line
    return results


def lead(engines: dict[str, dict[str, float]], key: str) -> Lead:
    ours, power = engines["xnngraph"][key], 1 if key.endswith("_tok_s") else -1
    ratio, peer = min(((ours / figures[key]) ** power, name) for name, figures in engines.items() if name != "xnngraph")
    return Lead(ours, ratio, peer)


def speeds(results: Results, threads: int) -> dict[str, Lead]:
    return {
        model + suffix: lead(engines, key)
        for (model, count), engines in results.items()
        for key, suffix in SPEEDS.items()
        if count == threads and key in engines["xnngraph"]
    }


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))


def speed_table(results: Results) -> str:
    columns = [speeds(results, threads) for threads in (1, 2)]
    rows = [
        [name, *(cell for column in columns for cell in column[name].cells(" tokens/s" if "," in name else " ms"))]
        for name in columns[0]
    ]
    means = [
        statistics.geometric_mean(one.ratio for name, one in column.items() if "," not in name) for column in columns
    ]
    rows.append(["Geometric mean, without the decoder", "", f"{means[0]:.2f}", "", f"{means[1]:.2f}"])
    return table(["Model", "One thread", "Ratio", "Two threads", "Ratio"], rows)


def error_table(results: Results) -> str:
    def cell(figures: dict[str, float] | None) -> str:
        return f"{rounded(figures['ms'])} ms, {figures['sqnr_db']:.0f} dB" if figures else ""

    names = ["xnngraph", *NAMES]
    rows = [
        [model, *(cell(engines.get(name)) for name in names)]
        for (model, threads), engines in results.items()
        if threads == 1 and "sqnr_db" in engines["xnngraph"]
    ]
    return table(["Model", *(NAMES.get(name, name) for name in names)], rows)


def start_table(results: Results) -> str:
    rows = [
        [
            model,
            *lead(engines, "answer_ms" if "answer_ms" in engines["xnngraph"] else "load_ms").cells(),
            *lead(engines, "rss_mb").cells(),
        ]
        for (model, threads), engines in results.items()
        if threads == 2
    ]
    return table(["Model", "To the first answer, ms", "Ratio", "Resident, MiB", "Ratio"], rows)


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def chart(results: Results) -> str:
    tables = [{name: one.ratio for name, one in speeds(results, threads).items()} for threads in (1, 2)]
    unit = (WIDTH - LEFT - 50) / max(ratio for ratios in tables for ratio in ratios.values())
    height = TOP + ROW * len(tables[0]) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" '
        f'font-size="12"><rect width="{WIDTH}" height="{height}" fill="white"/>',
        text(10, 20, "Speed over the fastest peer", 'font-size="15" font-weight="bold"'),
    ]
    for row, name in enumerate(tables[0]):
        parts.append(text(LEFT - 8, TOP + ROW * row + 16, name, 'text-anchor="end"'))
    for series, (ratios, (label, colour)) in enumerate(zip(tables, SERIES, strict=True)):
        parts.append(text(WIDTH - 190 + 90 * series, 20, label, f'fill="{colour}" font-weight="bold"'))
        for row, ratio in enumerate(ratios.values()):
            y = TOP + ROW * row + 12 * series
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{ratio * unit:.0f}" height="11" fill="{colour}"/>')
            parts.append(text(LEFT + ratio * unit + 4, y + 10, f"{ratio:.2f}", 'font-size="10"'))
    parts.append(f'<path d="M{LEFT + unit:.0f} {TOP - 6}V{height - 10}" stroke="black" stroke-dasharray="3"/>')
    parts.append(text(LEFT + unit, TOP - 10, "the peer", 'text-anchor="middle"'))
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    forms = {"speed": speed_table, "error": error_table, "start": start_table, "chart": chart}
    if len(sys.argv) != 3 or sys.argv[1] not in forms:
        sys.exit(__doc__)
    print(forms[sys.argv[1]](read(Path(sys.argv[2]))))
