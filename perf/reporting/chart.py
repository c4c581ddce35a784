"""Draws each workload's ratio to its peer as a bar on a logarithmic scale."""

import math
from html import escape

from reporting.standings import Results, Standing, number

# There is no background, so every colour is a middle tone that reads on white and on black.
TEXT, AHEAD, BEHIND = "#737d89", "#2f86e0", "#e0692f"
COLUMNS, COLUMN_WIDTH, LABEL_WIDTH, PLOT_WIDTH = 3, 330, 158, 126
ROW_HEIGHT, TOP, MARGIN = 16, 74, 8
LEAST, MOST = 0.1, 100


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(content)}</text>'


def upright(x: float, top: float, height: float, attributes: str) -> str:
    return f'<path d="M{x:.1f} {top:.1f}v{height}" stroke="{TEXT}" {attributes}/>'


def position(ratio: float) -> float:
    return LABEL_WIDTH + PLOT_WIDTH * math.log(min(max(ratio, LEAST), MOST) / LEAST, MOST / LEAST)


def bar(standing: Standing, y: float) -> list[str]:
    start, end = sorted([position(1), position(standing.ratio)])
    colour = AHEAD if standing.ratio >= 1 else BEHIND
    label = standing.title + (f", {standing.rival_title}" if standing.is_rival_named else "")
    return [
        text(LABEL_WIDTH - 4, y, label.removesuffix("*"), 'text-anchor="end"'),
        f'<rect x="{start:.1f}" y="{y - 9}" width="{max(end - start, 1):.1f}" height="10" fill="{colour}"/>',
        upright(position(standing.least_ratio), y - 11, 14, 'stroke-width="1.5"'),
        text(
            LABEL_WIDTH + PLOT_WIDTH + 36,
            y,
            f"{number(standing.ratio)}x",
            f'text-anchor="end" fill="{colour}" font-weight="{"normal" if standing.missed else "bold"}"',
        ),
    ]


def column(rows: list[Standing | str]) -> list[str]:
    shapes = []
    for ratio in (0.1, 1, 10, 100):
        shapes.append(text(position(ratio), -ROW_HEIGHT, f"{ratio}x", 'text-anchor="middle"'))
        shapes.append(upright(position(ratio), -11, len(rows) * ROW_HEIGHT, f'opacity="{0.8 if ratio == 1 else 0.25}"'))
    for index, row in enumerate(rows):
        if isinstance(row, str):
            shapes.append(text(LABEL_WIDTH - 4, index * ROW_HEIGHT, row.upper(), 'text-anchor="end" font-weight="bold"'))
        else:
            shapes += bar(row, index * ROW_HEIGHT)
    return shapes


def draw(results: Results) -> str:
    charted = [each for each in results.standings if each.is_against_peer and each.target]
    if not charted:
        raise ValueError("these results compare coexec with no peer, so there is nothing to draw")
    rows = [row for group, standings in results.by_group(charted).items() for row in (group, *standings)]
    length = max(math.ceil(len(rows) / COLUMNS), 2)

    shapes = [
        text(0, 18, "How many times faster coexec is than the fastest packaged peer", 'font-size="16" font-weight="bold"'),
        text(0, 36, "Orange is behind. A tick marks the target, and a bold figure meets it. The scale is logarithmic."),
    ]
    longest = 0
    for index in range(COLUMNS):
        # A heading stays with its first row.
        taken = length + (len(rows) > length and isinstance(rows[length - 1], str))
        own, rows = rows[:taken], rows[taken:]
        longest = max(longest, len(own))
        if own:
            shapes += [f'<g transform="translate({index * COLUMN_WIDTH} {TOP})">', *column(own), "</g>"]
    notes = [results.setting, *results.commands]
    bottom = TOP + (longest + 1) * ROW_HEIGHT
    shapes += [text(0, bottom + index * ROW_HEIGHT, note) for index, note in enumerate(notes)]

    width, height = COLUMNS * COLUMN_WIDTH + MARGIN, bottom + len(notes) * ROW_HEIGHT
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{-MARGIN} 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="11" fill="{TEXT}">'
    )
    return "\n".join([opening, *shapes, "</svg>"])
