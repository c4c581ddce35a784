#!/usr/bin/env python3
"""Reports on the results that scripts/bench has saved.

report.py summary RESULTS...        every row, in the order in which they ran
report.py worst RESULTS...          the ratios, worst first
report.py changes RESULTS...        in percent: against a baseline, and what each feature costs when on
report.py markdown RESULTS...       the table, with the hardware and the command
report.py chart RESULTS...          the chart, as SVG
report.py publish PAGE RESULTS...   replaces the end of a Markdown page, from "## Results", with the chart
                                    and the table; the chart goes beside the page, with the suffix .svg

Given several files of results, a later one's workloads replace an earlier one's. The table has a column for
each build other than the first file's.
"""

import math
import signal
import sys
from pathlib import Path

sys.dont_write_bytecode = True
from reporting.chart import draw
from reporting.standings import LEGEND, Results, Standing, number

HEADING = "## Results"


def ratio_text(standing: Standing) -> str:
    if not standing.ratios:
        return ""
    least, most = standing.ratios[0], standing.ratios[-1]
    return f"{number(standing.ratio)}x" + (f" ({number(least)}–{number(most)})" if least != most else "")


COLUMNS = {
    "coexec": (">", lambda each: "FAILED" if each.failed else number(each.value)),
    "Unit": ("<", lambda each: each.unit),
    "CPU": (">", lambda each: number(each.cpu)),
    "Against": ("<", lambda each: each.rival_title),
    "Its figure": (">", lambda each: number(each.rival_value)),
    "Ratio (spread)": ("<", ratio_text),
    "Limit": (">", lambda each: number(each.limit)),
    "Line": (">", lambda each: number(each.line)),
}


def cells(standing: Standing) -> list[str]:
    return [cell(standing) for _, cell in COLUMNS.values()]


def aligned(rows: list[list[str]], alignment: list[str]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    padded = ([f"{cell:{side}{width}}" for cell, side, width in zip(row, alignment, widths)] for row in rows)
    return "\n".join("  ".join(row).rstrip() for row in padded)


def plain_table(standings: list[Standing]) -> str:
    rows = [[each.title, *cells(each), each.target, "MISSED" if each.missed else ""] for each in standings]
    alignment = ["<", *(side for side, _ in COLUMNS.values()), ">", "<"]
    return aligned([["Workload", *COLUMNS, "Target", ""], *rows], alignment)


def score(results: Results) -> str:
    targeted = [each for each in results.standings if each.target]
    missed = sum(each.missed for each in targeted)
    failures = "".join(f" FAILED: {failure}." for failure in results.failures)
    return f"Targets met: {len(targeted) - missed} of {len(targeted)}.{failures}"


def summary(results: Results) -> str:
    if results.has_baseline:
        return changes(results)
    return f"\n{LEGEND}\n\n{plain_table(results.standings)}\n\n{score(results)}"


def worst(results: Results) -> str:
    def lead(each: Standing) -> float:
        return each.ratio if each.ratios else 0

    rows = [each for each in results.standings if each.missed or each.failed or each.is_against_peer]
    return plain_table(sorted(rows, key=lead))


def median_interval(ordered: list[float]) -> tuple[float, float] | None:
    """The order statistics that enclose the true median with 95% confidence. None for under six values."""
    count = len(ordered)
    below = 0
    while sum(math.comb(count, rank) for rank in range(below + 1)) / 2**count <= 0.025:
        below += 1
    return (ordered[below - 1], ordered[count - below]) if below else None


def changes(results: Results) -> str:
    def percent(ratio: float) -> str:
        return f"{100 * (1 / ratio - 1):+.1f}%"

    rows = [["Workload", "coexec", "Unit", "Against", "Its figure", "Change", "95% interval", "Rounds"]]
    for each in results.standings:
        if each.ratios and not each.is_against_peer:
            interval = median_interval(each.ratios)
            bounds = f"{percent(interval[1])} to {percent(interval[0])}" if interval else ""
            figures = [number(each.value), each.unit, each.rival_title, number(each.rival_value)]
            rows.append([each.title, *figures, percent(each.ratio), bounds, str(len(each.ratios))])
    failures = "".join(f"\nFAILED: {failure}" for failure in results.failures)
    return f"\n{aligned(rows, list('<><<>>>>'))}\n\nA change is the median of the rounds; + is slower.{failures}"


def markdown(results: Results) -> str:
    def line(row: list[str]) -> str:
        return "| " + " | ".join(row) + " |"

    def brief(each: Standing | None) -> str:
        if each is None:
            return ""
        text = f"{number(each.ratio)}x" if each.ratios else COLUMNS["coexec"][1](each)
        return f"**{text}**" if each.missed else text

    others = results.other_builds
    sides = ["<", *(side for side, _ in COLUMNS.values()), "<", *(">" for _ in others)]
    heads = ["Workload", *COLUMNS, "Target", *(other.build for other in others)]
    lines = [line(heads), line(["---" if side == "<" else "--:" for side in sides])]
    for group, standings in results.by_group(results.standings).items():
        lines.append(line([f"**{group}**"] + [""] * (len(sides) - 1)))
        for each in standings:
            title = ", ".join([f"`{each.workload}`", *each.qualifiers])
            target = each.target + (", **missed**" if each.missed else "")
            lines.append(line([title, *cells(each), target, *(brief(other.counterpart(each)) for other in others)]))
    commands = "\n".join(command for build in (results, *others) for command in build.commands)
    scores = [score(results)]
    if others:
        scores.append("The last columns give the ratio in other builds, in bold where it misses the target.")
        scores.append("\n".join(f"- {other.build}. {score(other)}" for other in others))
    setting = f"{results.setting} The peers are {results.peers}."
    return "\n\n".join([setting, f"```sh\n{commands}\n```", LEGEND, *scores, "\n".join(lines)])


def publish(page: Path, results: Results) -> None:
    chart = page.with_suffix(".svg")
    chart.write_text(draw(results) + "\n", encoding="utf-8")
    before = page.read_text(encoding="utf-8").split(f"\n{HEADING}\n")[0].rstrip()
    image = f"![How many times faster coexec is than the best peer, for each workload]({chart.name})"
    page.write_text("\n\n".join([before, HEADING, image, markdown(results)]) + "\n", encoding="utf-8")


def main(arguments: list[str]) -> None:
    reports = {"summary": summary, "worst": worst, "changes": changes, "markdown": markdown, "chart": draw}
    match arguments:
        case ["publish", page, *files] if files:
            publish(Path(page), Results.load(files))
        case [name, *files] if name in reports and files:
            print(reports[name](Results.load(files)))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        main(sys.argv[1:])
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
