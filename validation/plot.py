"""Ours against published, on log axes, as SVG."""

import math
from html import escape

from .scoring import Result

SIZE, MARGIN = 480, 50
LOWEST, HIGHEST = 1, 10  # powers of ten
# Shapes differ as well as colours, so that the two survive printing.
HARDWARE = (
    '<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="#0072b2" opacity=".7"><title>{title}</title></circle>'
)
MODEL = '<path d="M{x:.1f} {y:.1f}m-3-3h6v6h-6z" fill="none" stroke="#d55e00"><title>{title}</title></path>'


def across(value: float) -> float:
    """A prediction of zero lands on the axis."""
    power = math.log10(max(value, 10**LOWEST))
    return MARGIN + (SIZE - 1.4 * MARGIN) * (power - LOWEST) / (HIGHEST - LOWEST)


def plot(results: list[Result]) -> str:
    low, high, middle = across(10**LOWEST), across(10**HIGHEST), SIZE // 2 + 15
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{SIZE}" height="{SIZE}" viewBox="0 0 {SIZE} {SIZE}"'
        ' font-family="sans-serif" font-size="12" text-anchor="middle">',
        f'<rect width="{SIZE}" height="{SIZE}" fill="white"/>',
    ]
    for power in range(LOWEST, HIGHEST + 1):
        at, label = across(10**power), f'10<tspan dy="-5" font-size="9">{power}</tspan>'
        grid = f"M{at:.1f} {SIZE - low:g}V{SIZE - high:g}M{low:g} {SIZE - at:.1f}H{high:g}"
        parts += [
            f'<path d="{grid}" stroke="#ddd"/>',
            f'<text x="{at:.1f}" y="{SIZE - low + 18:g}">{label}</text>',
            f'<text x="{low - 16:g}" y="{SIZE - at + 4:.1f}">{label}</text>',
        ]
    parts += [
        f'<path d="M{low:g} {SIZE - low:g}L{high:g} {SIZE - high:g}" stroke="#777"/>',
        f'<text x="{middle}" y="{SIZE - 10}">Published (cycles or bytes)</text>',
        f'<text transform="translate(14 {SIZE - middle}) rotate(-90)">ipupy (cycles or bytes)</text>',
    ]
    for mark, label, y in (HARDWARE, "Hardware", 32), (MODEL, "Poplar's model", 50):
        parts.append(mark.format(x=low + 14, y=y, title=label))
        parts.append(f'<text x="{low + 24:g}" y="{y + 4}" text-anchor="start">{label}</text>')
    for each in results:
        mark, title = HARDWARE if each.row.on_hardware else MODEL, escape(f"{each.row.id}: {each.error:+.0%}")
        parts.append(mark.format(x=across(each.published), y=SIZE - across(each.ours), title=title))
    return "\n".join([*parts, "</svg>\n"])
