"""A bar chart, as SVG. Each workload has its own scale."""

from __future__ import annotations

from html import escape

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
LABEL_WIDTH, BAR_WIDTH, WIDTH = 170, 440, 690
BAR_HEIGHT, GAP = 13, 10


def text(x: float, y: float, words: str) -> str:
    return f'<text x="{x:.0f}" y="{y + BAR_HEIGHT - 2:.0f}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, index: int) -> str:
    return (f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR_HEIGHT - 1}" '
            f'fill="{COLOURS[index % len(COLOURS)]}"/>')


def draw(title: str, units: dict[str, str], systems: dict[str, dict[str, float]]) -> str:
    """`units` names the rows to draw."""
    parts, y = [text(GAP, GAP, title)], GAP
    for index, system in enumerate(systems):
        parts += [bar(LABEL_WIDTH + 60, y, BAR_HEIGHT, index), text(LABEL_WIDTH + 80, y, system)]
        y += BAR_HEIGHT
    for row, unit in units.items():
        y += GAP
        parts.append(text(GAP, y, f"{row}, {unit}"))
        best = max(rates[row] for rates in systems.values())
        for index, rates in enumerate(systems.values()):
            width = BAR_WIDTH * rates[row] / best
            figure = f"{rates[row]:,.0f}" if rates[row] >= 100 else f"{rates[row]:.1f}"
            parts += [bar(LABEL_WIDTH, y, width, index), text(LABEL_WIDTH + width + 4, y, figure)]
            y += BAR_HEIGHT
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + GAP}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>", ""])
