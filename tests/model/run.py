#!/usr/bin/env python3
"""Builds and runs the models and the mutants in a configured build folder. See scripts/checks/model."""

import argparse
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.dont_write_bytecode = True
from combine import ROOT, read_mutants  # noqa: E402

DEEP_FACTOR = 50
# A mutant's run ends when it is caught, so a generous limit costs nothing.
MUTANT_FACTOR = 50
STEPS_SHOWN = 40
SCHEDULE_FAILED = 1


def name_sites(program, text):
    """Replaces each @address with the innermost line there that is ours and not the checker's."""
    sites = sorted(set(re.findall(r"@([0-9a-f]+)", text)))
    calls = "".join(f"{int(site, 16) - 1:#x}\n" for site in sites)
    answers = subprocess.run(
        ["llvm-symbolizer-22", "--functions=none", "--obj", program], input=calls, capture_output=True, text=True
    ).stdout.split("\n\n")
    names = {}
    for site, answer in zip(sites, answers):
        lines = [os.path.normpath(line.rsplit(":", 1)[0]) for line in answer.split()]
        ours = [line for line in lines if line.startswith(str(ROOT)) and "/checker/" not in line]
        names[site] = " < ".join(os.path.basename(line) for line in ours[:3] or lines[-1:])
    return re.sub(r"@([0-9a-f]+)", lambda match: names.get(match[1], match[0]), text)


def failed_schedule(output):
    match = re.search(r"^schedule (\d+):", output, re.MULTILINE)
    return match and match[1]


class Runner:
    def __init__(self, options):
        self.options = options
        self.plain = options.build / "tests/model/model_check_plain"
        self.mutated = options.build / "tests/model/model_check_mutated"

    def build(self, programs):
        targets = [program.relative_to(self.options.build) for program in programs]
        if subprocess.run(["ninja", "-C", self.options.build, f"-j{self.options.jobs}", *targets]).returncode:
            sys.exit(1)

    def list_models(self, program):
        listing = subprocess.run([program], capture_output=True, text=True, check=True).stdout
        return {name: int(count) for name, count in map(str.split, reversed(listing.splitlines()))}

    def explore(self, program, model, count, only, *mutant):
        """Runs `count` schedules, or the `only` one. Gives the exit status and the output."""
        command = map(str, [program, model, self.options.seed, only or 1, only or count, *mutant])
        result = subprocess.run([*command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        output = "\n".join(result.stdout.splitlines()[0 if only else -STEPS_SHOWN :])
        return result.returncode, name_sites(program, output) if result.returncode else output

    def replay_advice(self, name, output):
        schedule = failed_schedule(output)
        only = f" --schedule {schedule}" if schedule else ""
        return f"Replay it with: scripts/checks/model --seed {self.options.seed}{only} {name}"

    def check_model(self, name, count):
        count *= DEEP_FACTOR if self.options.deep else 1
        started = time.monotonic()
        status, output = self.explore(self.plain, name, count, self.options.schedule)
        if status == 0:
            ran = 1 if self.options.schedule else count
            return True, f"ok      {name}: {ran} schedules in {time.monotonic() - started:.1f} s"
        return False, f"FAILED  {name}\n{output}\n{self.replay_advice(name, output)}"

    def check_mutant(self, name, number, model, count):
        status, output = self.explore(self.mutated, model, count * MUTANT_FACTOR, self.options.schedule, number)
        if status != SCHEDULE_FAILED:
            problem = f"was not caught by {model}"
        elif self.explore(self.mutated, model, count, failed_schedule(output))[0] != 0:
            problem = f"shows nothing, since {model} fails without it too"
        else:
            return True, f"caught  {name}: {output if self.options.schedule else output.splitlines()[-1]}"
        return False, f"FAILED  {name} {problem}\n{output}\n{self.replay_advice(name, output)}"


def main():
    parser = argparse.ArgumentParser(prog="scripts/checks/model")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--deep", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--schedule", type=int)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    runner = Runner(options)

    def is_wanted(name, group):
        return not options.names or any(re.fullmatch(wanted, word) for wanted in options.names for word in (name, group))

    every_mutant = [(name, number, entry["model"]) for number, (name, entry) in enumerate(read_mutants().items())]
    mutants = [mutant for mutant in every_mutant if is_wanted(mutant[0], "mutants")]
    runner.build([runner.plain, runner.mutated] if mutants else [runner.plain])
    models = runner.list_models(runner.plain)
    if unpaired := models.keys() ^ {model for _, _, model in every_mutant}:
        sys.exit(f"error: every model needs a mutant, and every mutant a model. See to: {', '.join(sorted(unpaired))}")

    jobs = [(runner.check_model, name, count) for name, count in models.items() if is_wanted(name, "models")]
    jobs += [(runner.check_mutant, *mutant, models[mutant[2]]) for mutant in mutants]
    if not jobs:
        sys.exit(f"error: no model or mutant is called {' or '.join(options.names)}")
    failed = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for passed, report in pool.map(lambda job: job[0](*job[1:]), jobs):
            print(report, flush=True)
            failed += not passed
    print(f"Seed {options.seed}: {len(jobs) - failed} passed, {failed} failed")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
