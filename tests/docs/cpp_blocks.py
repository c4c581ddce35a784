#!/usr/bin/env python3
"""Extracts the C++ programs from the project's Markdown pages.

cpp_blocks.py list ROOT      prints each page under ROOT and its number of programs
cpp_blocks.py print PAGE N   prints the Nth program of a page, counting from 1
"""

import re
import sys
from pathlib import Path

OPENING = re.compile(r"\s*```\s*(cpp|c\+\+)(\s.*)?")


def programs(page: Path) -> list[str]:
    """Each starts with a #line directive, so that the compiler's messages point into the page."""
    found = []
    lines = enumerate(page.read_text(encoding="utf-8").splitlines(), start=1)
    for start, opening in lines:
        if not OPENING.fullmatch(opening):
            continue
        program = f'#line {start + 1} "{page.name}"\n'
        for _, line in lines:
            if line.strip() == "```":
                break
            program += line + "\n"
        else:
            sys.exit(f"{page}:{start}: this code block is never closed")
        found.append(program)
    return found


def main(arguments: list[str]) -> None:
    if len(arguments) == 2 and arguments[0] == "list":
        root = Path(arguments[1])
        for page in [*sorted(root.glob("*.md")), *sorted(root.glob("docs/*.md"))]:
            print(f"{page.relative_to(root)}:{len(programs(page))}")
    elif len(arguments) == 3 and arguments[0] == "print":
        found, number = programs(Path(arguments[1])), int(arguments[2])
        if not 1 <= number <= len(found):
            sys.exit(f"{arguments[1]} has {len(found)} C++ blocks, and none numbered {number}")
        sys.stdout.buffer.write(found[number - 1].encode())
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
