"""Draws panels of horizontal bars as SVG, side by side, with one set of row names."""

from html import escape
from typing import NamedTuple

# The page may be light or dark, and an image cannot tell which. These have about 4:1 against both.
INK, ACCENT = "#747d89", "#2b7de9"

NAMES, PANEL, LONGEST_BAR = 150, 265, 170
TOP, ROW, THICKNESS = 66, 28, 18


class Bar(NamedTuple):
    name: str
    value: float
    ours: bool


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def svg(title: str, panels: dict[str, list[Bar]], note: str) -> str:
    rows = next(iter(panels.values()))
    width, height = NAMES + PANEL * len(panels), TOP + ROW * len(rows) + 28
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'role="img" font-family="Helvetica, Arial, sans-serif" font-size="14" fill="{INK}">',
        f"<title>{escape(title)}</title>",
        _text(0, 20, title, 'font-size="18" font-weight="bold"'),
        _text(0, height - 6, note, 'font-size="12"'),
    ]
    style = {True: f'fill="{ACCENT}" font-weight="bold"', False: f'fill="{INK}"'}
    for row, bar in enumerate(rows):
        parts.append(_text(0, TOP + ROW * row + 14, bar.name, style[bar.ours]))
    for column, (heading, bars) in enumerate(panels.items()):
        left, most = NAMES + PANEL * column, max(bar.value for bar in bars)
        parts.append(_text(left, TOP - 12, heading, 'font-weight="bold"'))
        for row, bar in enumerate(bars):
            top, length = TOP + ROW * row, max(1, LONGEST_BAR * bar.value / most)
            box = f'x="{left}" y="{top}" width="{length:.1f}" height="{THICKNESS}"'
            parts.append(f'<rect {box} fill="{ACCENT if bar.ours else INK}"/>')
            parts.append(_text(left + length + 6, top + 14, f"{bar.value:,.0f}", style[bar.ours]))
    return "\n".join([*parts, "</svg>\n"])
