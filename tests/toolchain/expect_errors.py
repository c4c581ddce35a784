#!/usr/bin/env python3
"""Checks that the compiler gives one error for each line of a source file that is marked `// refused: TEXT`,
that this error's own line contains TEXT, and that there is no other error.

Usage: expect_errors.py SOURCE COMPILER [FLAG...]
"""

import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ERROR = re.compile(r"\S+ error: ")
PLACE = re.compile(r"<stdin>:(\d+):")


def run(command, text):
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(command, input=text, env=environment, capture_output=True, text=True)


def is_clang(compiler):
    return run([*compiler, "-E", "-P", "-x", "c++", "-"], "__clang__").stdout.strip() == "1"


def errors_by_line(output, clang):
    """An error in a header belongs to the line that led there, which Clang names after it and GCC before."""
    lines = output.splitlines()
    found = defaultdict(list)
    for index, line in enumerate(lines):
        if not ERROR.match(line):
            continue
        trail = lines[index:] if clang else lines[index::-1]
        place = next(filter(None, map(PLACE.match, trail)), None)
        found[int(place[1]) if place else 0].append(line)
    return found


def main(source, *compiler):
    lines = Path(source).read_text().splitlines()
    marks = {n: line.split("// refused: ")[1] for n, line in enumerate(lines, 1) if "// refused: " in line}
    clang = is_clang(compiler)
    command = [*compiler, *(["-ferror-limit=0"] if clang else []), "-fsyntax-only", "-x", "c++", "-"]

    control = run(command, "\n".join("" if n in marks else line for n, line in enumerate(lines, 1)))
    if control.returncode != 0:
        return f"{source} does not compile even without its marked lines:\n{control.stderr}"

    errors = errors_by_line(run(command, "\n".join(lines)).stderr, clang)
    problems = []
    for n in sorted({*marks, *errors}):
        if n not in marks or len(errors[n]) != 1 or marks[n] not in errors[n][0]:
            wanted = f'one error that says "{marks[n]}"' if n in marks else "no error"
            problems += [f"{source}:{n}: expected {wanted}, and got {len(errors[n])}:", *errors[n]]
    return "\n".join(problems) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
