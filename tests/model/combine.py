#!/usr/bin/env python3
"""Usage: combine.py OUTPUT plain|mutated SOURCE...

Writes one translation unit that includes every SOURCE, which compiles several times faster than they do apart.
With `mutated`, the files that mutants.toml alters are taken from OUTPUT.tree, where each altered expression
has become `isMutant(N) ? altered : original`. So one build holds every mutant, and a run picks one.
"""

import hashlib
import re
import shutil
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


def read_mutants():
    return tomllib.loads((HERE / "mutants.toml").read_text())


def locate(name, mutant, source):
    """Gives the span of the mutant's text: its only one, or its first after the only `within`."""

    def spans(text):
        return [match.span() for match in re.finditer(r"\s+".join(map(re.escape, text.split())), source)]

    anchor = mutant.get("within", mutant["text"])
    anchors = spans(anchor)
    found = [span for span in spans(mutant["text"]) if len(anchors) == 1 and span[0] >= anchors[0][0]]
    if not found:
        sys.exit(
            f"error: the mutant {name} no longer fits {mutant['file']}, which must hold `{anchor}` exactly once"
            + (f" and then `{mutant['text']}`" if "within" in mutant else "")
            + ". Bring tests/model/mutants.toml up to date."
        )
    return found[0]


def mutated_sources():
    edits = {}
    for number, (name, mutant) in enumerate(read_mutants().items()):
        source = (ROOT / mutant["file"]).read_text()
        start, end = locate(name, mutant, source)
        # Wrapping by insertion lets one mutant lie inside another, and keeps every line's number.
        opening = f"(::model::isMutant({number}) ? ({mutant['becomes']}) : ("
        edits.setdefault(mutant["file"], []).extend([(start, -end, opening), (end, -start, "))")])
    sources = {}
    for file, insertions in edits.items():
        source = (ROOT / file).read_text()
        for position, _, text in sorted(insertions, reverse=True):
            source = source[:position] + text + source[position:]
        sources[file] = f'#line 1 "{ROOT / file}"\n{source}'
    return sources


def main(output, mode, *sources):
    output = Path(output)
    tree = output.with_suffix(".tree")
    altered = mutated_sources() if mode == "mutated" else {}
    text = f"// {hashlib.sha256(repr(altered).encode()).hexdigest()}\n"
    text += '#include "checker/model.hpp"\n'
    for source in sources:
        file = Path(source).resolve().relative_to(ROOT)
        text += f'#include "{tree.resolve() / file if str(file) in altered else ROOT / file}"\n'
    if output.exists() and output.read_text() == text:
        return
    shutil.rmtree(tree, ignore_errors=True)
    for file, source in altered.items():
        (tree / file).parent.mkdir(parents=True, exist_ok=True)
        (tree / file).write_text(source)
    output.write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
