"""Turns the rounds of a run into coexec's standing in each workload."""

import json
import math
from dataclasses import dataclass, field
from statistics import median

LEGEND = """\
Figures are medians. A ratio is the other's figure over coexec's in the same round, so coexec is ahead above 1: the
median, then the least and the greatest. It is against the best peer, unless the target names one (*). "Limit" is
the work or the system calls with no executor. "Line" is a cache line's round trip between two cores, in ns."""

SUBJECT = "coexec"
LIMITS = ("bare", "liburing")
TENTH = "tenth"
TITLES = {
    "asio": "Asio",
    "cobalt": "Cobalt",
    "jdk-forkjoin": "ForkJoinPool",
    "jdk-pool": "JDK pool",
    "lockfree": "Boost.Lockfree",
    "taskflow": "Taskflow",
    "tbb": "oneTBB",
    SUBJECT: "off",
    TENTH: "a tenth as many",
}
FORMS = {"await": "co_await", "get": "get()", "pool": "from a pool"}
FIGURES = {"cpu": "CPU", "p50": "p50", "p99": "p99", "p999": "p99.9"}


def number(value: float | None) -> str:
    """Three digits, or all those before the point."""
    if value is None:
        return ""
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def is_peer(contestant: str) -> bool:
    return not contestant.startswith((SUBJECT, "baseline", TENTH))


@dataclass
class Standing:
    """One figure of one form of coexec. The form is empty for the one that the target applies to."""

    group: str
    workload: str
    form: str
    figure: str
    unit: str
    failed: bool = False
    value: float | None = None
    cpu: float | None = None
    limit: float | None = None
    line: float | None = None
    rival: str = ""
    is_rival_named: bool = False
    rival_value: float | None = None
    ratios: list[float] = field(default_factory=list)  # Sorted.
    least_ratio: float | None = None
    most: float | None = None

    @property
    def qualifiers(self) -> list[str]:
        return [text for text in (FORMS.get(self.form, self.form), FIGURES.get(self.figure)) if text]

    @property
    def title(self) -> str:
        return ", ".join([self.workload, *self.qualifiers])

    @property
    def row(self) -> tuple:
        return self.title, self.unit, self.is_rival_named

    @property
    def ratio(self) -> float:
        return median(self.ratios)

    @property
    def is_against_peer(self) -> bool:
        return bool(self.ratios) and is_peer(self.rival)

    @property
    def rival_title(self) -> str:
        if self.least_ratio and not self.ratios:
            return "no peer"
        return TITLES.get(self.rival, self.rival) + ("*" if self.is_rival_named and self.is_against_peer else "")

    @property
    def target(self) -> str:
        if self.most is not None:
            return f"≤ {number(self.most)}"
        return f"{number(self.least_ratio)}x" if self.least_ratio and self.ratios else ""

    @property
    def missed(self) -> bool:
        if not self.target:
            return False
        return self.value > self.most if self.most is not None else self.ratio < self.least_ratio


class Contest:
    def __init__(self, name: str, rounds: list[dict]):
        self.name = name
        self.rounds = rounds
        # The last round knows of every failure.
        self.facts = json.loads(rounds[-1]["label"])
        self.finishers = [each["name"] for each in self.facts["entrants"] if not each["failed"]]
        self.failed = [each["name"] for each in self.facts["entrants"] if each["failed"]]

    def median_of(self, counter: str) -> float | None:
        return median(each[counter] for each in self.rounds) if counter in self.rounds[-1] else None

    def ratios(self, key: str, ours: str, other: str) -> list[float]:
        pairs = ((each[f"{key}.{other}"], each[f"{key}.{ours}"]) for each in self.rounds)
        return sorted(1 if theirs == own else theirs / own if own else math.inf for theirs, own in pairs)

    def rivals(self, figure: dict, ours: str) -> list[str]:
        if any(name.startswith("baseline") for name in self.finishers):
            wanted = [ours.replace(SUBJECT, "baseline")]
        elif "rival" in figure:
            wanted = [figure["rival"]]
        else:
            wanted = [name for name in self.finishers if is_peer(name) and name not in LIMITS and "ratio" in figure]
        return [name for name in wanted if name in self.finishers and name != ours]

    def standing(self, figure: dict, ours: str) -> Standing:
        key = figure["key"]
        form = ours.removeprefix(SUBJECT).removeprefix("-")
        standing = Standing(self.facts["group"], self.name, form, key, figure["unit"], ours in self.failed)
        if standing.failed:
            return standing

        standing.value = self.median_of(f"{key}.{ours}")
        standing.cpu = self.median_of(f"cpu.{ours}") if key == "wall" else None
        standing.limit = next((self.median_of(f"{key}.{name}") for name in LIMITS if name in self.finishers), None)
        if not form:
            standing.least_ratio, standing.most = figure.get("ratio"), figure.get("most")
        if rivals := self.rivals(figure, ours):
            standing.rival = min(rivals, key=lambda rival: median(self.ratios(key, ours, rival)))
            standing.is_rival_named = "rival" in figure
            standing.rival_value = self.median_of(f"{key}.{standing.rival}")
            standing.ratios = self.ratios(key, ours, standing.rival)
            standing.line = self.median_of("cacheLineRoundTrip")
        return standing

    def standings(self) -> list[Standing]:
        reported = [each for each in self.facts["figures"] if each.keys() & {"ratio", "most", "rival"}]
        forms = [each["name"] for each in self.facts["entrants"] if each["name"].startswith(SUBJECT)]
        # A figure with two targets may have one rival for both, and then the first target stands.
        unique = {}
        for standing in (self.standing(figure, ours) for figure in reported for ours in forms):
            unique.setdefault((standing.form, standing.figure, standing.rival), standing)
        return list(unique.values())


class Results:
    """The runs of the first file's build. Those of each other build are in `other_builds`."""

    @classmethod
    def load(cls, files: list[str]) -> "Results":
        builds = {}
        for file in files:
            with open(file, encoding="utf-8") as text:
                saved = json.load(text)
            builds.setdefault("{compiler}, {linking}".format_map(saved["context"]), []).append(saved)
        first, *others = (cls(build, runs) for build, runs in builds.items())
        first.other_builds = others
        return first

    def __init__(self, build: str, runs: list[dict]):
        self.build = build
        self.other_builds = []
        contests = {}
        contexts = []
        for saved in runs:
            rounds = {}
            for each in saved["benchmarks"]:
                if each["run_type"] == "iteration":
                    rounds.setdefault(each["run_name"].split("/iterations:")[0], []).append(each)
            contests |= {name: Contest(name, own) for name, own in rounds.items()}
            contexts.append(saved["context"])

        settings = {
            "{machine}; {compiler}, {linking} library; workers: {threads}.".format_map(each) for each in contexts
        }
        if len(settings) > 1:
            raise ValueError("these runs cannot share a table:\n" + "\n".join(settings))
        self.setting = settings.pop()
        self.peers = max((each["peers"] for each in contexts), key=len)
        self.commands = [each.get("command", "scripts/bench") for each in contexts]
        self.has_baseline = "baseline" in contexts[0]
        self.standings = [each for contest in contests.values() for each in contest.standings()]
        self.failures = [f"{who} in {name}" for name, contest in contests.items() for who in contest.failed]

    def counterpart(self, other: Standing) -> Standing | None:
        """The same row in this build."""
        return next((each for each in self.standings if each.row == other.row), None)

    @staticmethod
    def by_group(standings: list[Standing]) -> dict[str, list[Standing]]:
        groups = {}
        for each in standings:
            groups.setdefault(each.group, []).append(each)
        return groups
