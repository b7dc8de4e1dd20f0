"""The comparison as an SVG: one panel of bars for each measure."""

from xml.sax.saxutils import escape

from tests.benchmarks.figures import Figures, label, number
from tests.benchmarks.peers import PEERS

PANELS = [
    ("Steps a second, with reads", "more is better", "busy", "steps_per_s", 1),
    ("Steps a second, with writes", "more is better", "writes", "steps_per_s", 1),
    ("One run alone, ms", "less is better", "alone", "run_ms", 1),
    ("KB stored for 50 steps", "less is better", "long", "bytes_per_run", 1000),
]
LABELS, PANEL, BAR, ROW, TOP = 170, 200, 145, 28, 56
OURS, DURABLE, NOT_DURABLE = "#0969da", "#6e7781", "#c8d1da"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def chart(f: Figures) -> str:
    systems = f.systems("busy")
    width, height = LABELS + PANEL * len(PANELS), TOP + ROW * len(systems) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" '
        'font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">',
        "<title>runkeel beside other systems</title>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
    ]
    colours = []
    for row, system in enumerate(systems):
        durable = system not in PEERS or PEERS[system].durable
        colours.append(OURS if system not in PEERS else DURABLE if durable else NOT_DURABLE)
        name = label(system) + ("" if durable else " (not durable)")
        parts.append(text(LABELS - 10, TOP + ROW * row + 14, name, 'text-anchor="end"'))
    for panel, (title, hint, load, name, per) in enumerate(PANELS):
        x = LABELS + PANEL * panel
        parts += [text(x, 22, title, 'font-weight="600"'), text(x, 40, hint, f'fill="{DURABLE}"')]
        values = [f.median(load, name, system) / per for system in systems]
        for row, (value, colour) in enumerate(zip(values, colours, strict=True)):
            y, length = TOP + ROW * row, BAR * value / max(values)
            parts.append(
                f'<rect x="{x}" y="{y}" width="{length:.1f}" height="19" fill="{colour}"/>'
            )
            parts.append(text(x + length + 6, y + 14, number(value)))
    return "\n".join([*parts, "</svg>\n"])
