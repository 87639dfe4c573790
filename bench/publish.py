"""Putting a run's figures into the manual: each module's tables, and charts of the headlines."""

import html
import re
from pathlib import Path

from results import Ratio, format_tables

DOCS = Path(__file__).parents[1] / "docs"

_ROW, _LABELS, _BARS, _FIGURES = 26, 470, 300, 60  # pixels


def publish(topic, results):
    """Replace what stands between the topic's two markers in docs/speed.md."""
    body = format_tables(results)
    headlines = [
        each for each in results if type(each) is Ratio and each.is_headline and each.theirs
    ]
    if headlines:
        (DOCS / f"speed-{topic}.svg").write_text(_chart(headlines))
        body = f"![How many times faster fastexec is](speed-{topic}.svg)\n\n{body}"
    page = DOCS / "speed.md"
    section = re.compile(rf"(?<=<!-- {topic} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(section.sub(lambda match: body + "\n", page.read_text(), count=1))


def _chart(ratios):
    factors = [each.theirs / each.ours for each in ratios]
    unit = _BARS / max(*factors, 1)
    width, height = _LABELS + _BARS + _FIGURES, _ROW * (len(ratios) + 1)
    shapes = [f'<rect width="{width}" height="{height}" fill="white"/>']
    for row, (each, factor) in enumerate(zip(ratios, factors, strict=True)):
        top, label = _ROW * row + 6, html.escape(f"{each.work}, against {each.peer}")
        length = round(factor * unit)
        shapes += [
            f'<text x="{_LABELS - 8}" y="{top + 14}" text-anchor="end">{label}</text>',
            f'<rect x="{_LABELS}" y="{top}" width="{length}" height="19" fill="#2a78c4"/>',
            f'<text x="{_LABELS + length + 6}" y="{top + 14}">{factor:.3g}x</text>',
        ]
    par = round(_LABELS + unit)
    shapes += [
        f'<path d="M{par} 2V{height - 20}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{par}" y="{height - 6}" text-anchor="middle">the peer</text>',
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12">\n' + "\n".join(shapes) + "\n</svg>\n"
    )
