"""Draws the speed rows of compare.py's tables as an SVG bar chart: chart.py ONE_THREAD.md TWO_THREADS.md > speed.svg"""

import sys
from html import escape
from pathlib import Path

SPEEDS = {"min_ms": "", "prefill_tok_s": " prefill", "decode_tok_s": " decode"}
SERIES = (("one thread", "#2563eb"), ("two threads", "#f59e0b"))
LEFT, TOP, ROW, WIDTH = 190, 50, 30, 720


def read_ratios(table: Path) -> dict[str, float]:
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.read_text().splitlines()]
    return {row[0] + SPEEDS[row[1]]: float(row[-1]) for row in rows if len(row) > 1 and row[1] in SPEEDS}


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def draw(tables: list[dict[str, float]]) -> str:
    unit = (WIDTH - LEFT - 50) / max(ratio for table in tables for ratio in table.values())
    height = TOP + ROW * len(tables[0]) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" '
        f'font-size="12"><rect width="{WIDTH}" height="{height}" fill="white"/>',
        text(10, 20, "Speed over the fastest peer", 'font-size="15" font-weight="bold"'),
    ]
    for row, name in enumerate(tables[0]):
        parts.append(text(LEFT - 8, TOP + ROW * row + 16, name, 'text-anchor="end"'))
    for series, (table, (label, colour)) in enumerate(zip(tables, SERIES, strict=True)):
        parts.append(text(WIDTH - 190 + 90 * series, 20, label, f'fill="{colour}" font-weight="bold"'))
        for row, ratio in enumerate(table.values()):
            y = TOP + ROW * row + 12 * series
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{ratio * unit:.0f}" height="11" fill="{colour}"/>')
            parts.append(text(LEFT + ratio * unit + 4, y + 10, f"{ratio:.2f}", 'font-size="10"'))
    parts.append(f'<path d="M{LEFT + unit:.0f} {TOP - 6}V{height - 10}" stroke="black" stroke-dasharray="3"/>')
    parts.append(text(LEFT + unit, TOP - 10, "the peer", 'text-anchor="middle"'))
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    if len(sys.argv) != 1 + len(SERIES):
        sys.exit(__doc__)
    print(draw([read_ratios(Path(name)) for name in sys.argv[1:]]))
