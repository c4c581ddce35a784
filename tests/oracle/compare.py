#!/usr/bin/env python3
"""Runs scripts on the JDK and on coexec, and compares what each shows at every quiet point.

compare.py JAVA_CLASSES RUNNER FIRST_SEED COUNT
"""

import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import departures

STYLES = ("get", "co_await")
SCRIPTS_PER_ROUND = 2000
# A runner mostly waits for its threads to be scheduled, so a few run side by side.
RUNNERS_PER_STYLE = 2
# From this many scripts on, a departure that never came up means that the generator has lost its reach.
ENOUGH_FOR_EVERY_DEPARTURE = 5000
SCRIPTS_TO_TAMPER_WITH = 25


@dataclass
class Transcript:
    seed: int
    text: str
    steps: list[str] = field(default_factory=list)
    changes: list[dict[str, str]] = field(default_factory=list)


class Disagreement(Exception):
    def __init__(self, script: Transcript, steps_taken: int, what: str):
        super().__init__("\n".join([*script.text.splitlines()[: steps_taken + 1], "", what]))
        self.seed = script.seed


def parse(output: str) -> list[Transcript]:
    transcripts = []
    for text in output.split("script ")[1:]:
        seed, *lines = text.splitlines()
        transcript = Transcript(int(seed), "script " + text)
        for line in lines:
            step, _, changes = line.partition("\t")
            transcript.steps.append(step)
            transcript.changes.append(dict(change.partition("=")[::2] for change in changes.split()))
        transcripts.append(transcript)
    return transcripts


def run_java(classes: str, first_seed: int, count: int) -> list[Transcript]:
    command = ["java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classes, "Oracle"]
    run = subprocess.run([*command, str(first_seed), str(count)], stdout=subprocess.PIPE, text=True)
    scripts = parse(run.stdout)
    if run.returncode != 0 or len(scripts) != count:
        sys.exit(f"The Java runner failed.\n{replay_hint(first_seed + len(scripts))}")
    return scripts


def run_coexec(runner: str, style: str, scripts: list[Transcript]) -> list[Transcript]:
    """The runner is given the steps alone, and nothing of what Java made of them."""
    steps = "".join(f"script {script.seed}\n" + "\n".join(script.steps) + "\n" for script in scripts)
    run = subprocess.run([runner, style], input=steps, stdout=subprocess.PIPE, text=True)
    transcripts = parse(run.stdout)
    if run.returncode != 0 or len(transcripts) != len(scripts):
        last = scripts[max(0, len(transcripts) - 1)]
        raise Disagreement(last, len(last.steps), f"Through {style}, the runner ended with status {run.returncode}.")
    return transcripts


def compare(java: Transcript, coexec: Transcript, style: str) -> Counter:
    """Returns the departures that it took to agree."""
    if coexec.steps != java.steps:
        raise Disagreement(java, len(java.steps), f"Through {style}, coexec took other steps.")
    expected = departures.Expectation(tasks_are_coroutines=style == "co_await")
    seen = {}
    for index, step in enumerate(java.steps):
        seen.update(coexec.changes[index])
        expected.advance(step.split(), java.changes[index], seen)
        if seen != expected.state:
            differences = (
                f"  {key}: expected {expected.state.get(key, 'nothing')}, got {seen.get(key, 'nothing')}"
                for key in sorted(seen.keys() | expected.state.keys())
                if seen.get(key) != expected.state.get(key)
            )
            heading = f"That is the JDK's transcript. After its last step, through {style}:"
            raise Disagreement(java, index + 1, "\n".join([heading, *differences]))
    return expected.used


def count_caught_tamperings(java: Transcript, coexec: Transcript) -> int:
    """Falsifies each observation of an agreeing transcript in turn. Every one must be noticed."""
    for changes in coexec.changes:
        for key, true_value in changes.items():
            changes[key] = str(int(true_value) + 1) if true_value.isdigit() else "tampered"
            try:
                compare(java, coexec, STYLES[0])
            except Disagreement:
                changes[key] = true_value
            else:
                sys.exit(f"The comparison missed a false {key}.\n{replay_hint(java.seed)}")
    return sum(map(len, coexec.changes))


def replay_hint(seed: int) -> str:
    return f"Seed {seed}. To replay it: scripts/checks/oracle --seed {seed} --count 1"


class Tally:
    def __init__(self):
        self.steps = Counter()
        self.departures = Counter()
        self.scripts_with = Counter()
        self.tamperings = 0
        self._left_to_tamper_with = SCRIPTS_TO_TAMPER_WITH

    def add(self, java: Transcript, by_style: tuple[Transcript, ...]):
        used = Counter()
        for style, coexec in zip(STYLES, by_style):
            used |= compare(java, coexec, style)
        self.steps.update(step.split()[0] for step in java.steps)
        self.departures.update(used)
        self.scripts_with.update(list(+used))
        # Where the counts have leeway, a false one can pass.
        if self._left_to_tamper_with > 0 and not used[departures.PLACE]:
            self._left_to_tamper_with -= 1
            self.tamperings += count_caught_tamperings(java, by_style[0])

    def report(self):
        print("Steps: " + ", ".join(f"{verb} {count}" for verb, count in self.steps.most_common()))
        print(f"{'Departure':<62}{'times':>8}{'scripts':>9}")
        for name in departures.ALL:
            print(f"{name:<62}{self.departures[name]:>8}{self.scripts_with[name]:>9}")
        print(f"The comparison caught each of {self.tamperings} falsified observations.")


def run_round(classes: str, runner: str, first_seed: int, count: int, tally: Tally):
    scripts = run_java(classes, first_seed, count)
    shares = [scripts[start::RUNNERS_PER_STYLE] for start in range(min(count, RUNNERS_PER_STYLE))]
    with ThreadPoolExecutor(len(shares) * len(STYLES)) as threads:
        runs = [[threads.submit(run_coexec, runner, style, share) for style in STYLES] for share in shares]
    for share, by_style in zip(shares, runs):
        for java, *transcripts in zip(share, *(run.result() for run in by_style)):
            tally.add(java, transcripts)


def main(classes: str, runner: str, first_seed: int, count: int):
    tally = Tally()
    try:
        for done in range(0, count, SCRIPTS_PER_ROUND):
            if done > 0:
                print(f"{done} scripts agree so far.", flush=True)
            run_round(classes, runner, first_seed + done, min(SCRIPTS_PER_ROUND, count - done), tally)
    except Disagreement as disagreement:
        sys.exit(f"{disagreement}\n{replay_hint(disagreement.seed)}")
    tally.report()
    unseen = [name for name in departures.ALL if not tally.departures[name]]
    if unseen and count >= ENOUGH_FOR_EVERY_DEPARTURE:
        sys.exit("No script showed that " + ", or that ".join(unseen))
    print(f"{count} scripts from seed {first_seed} agree at {tally.steps.total()} quiet points, "
          f"through {' and through '.join(STYLES)}.")


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
