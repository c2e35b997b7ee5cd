#!/usr/bin/python3
"""Check that each folder of src/ includes only folders that it links, and that no links form a cycle.

The linker misses a violation that uses only a header, and CMake allows cycles of static libraries.
"""

import re
import sys
from pathlib import Path

INCLUDE = re.compile(r'#include "(\w+)/')


def direct_links(folder: Path, names: set[str]) -> set[str]:
    text = re.sub(r"#.*", "", (folder / "CMakeLists.txt").read_text())
    used = " ".join(re.findall(r"\bUSES((?:\s+[a-z_]+)+)", text)).split()
    return {*used, *re.findall(r"\bweir_(\w+)", text)} & names - {folder.name}


def reachable(start: str, links: dict[str, set[str]]) -> set[str]:
    found: set[str] = set()
    pending = list(links[start])
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending += links[name]
    return found


def violations(src: Path) -> list[str]:
    names = {cmake_lists.parent.name for cmake_lists in src.glob("*/CMakeLists.txt")}
    links = {name: direct_links(src / name, names) for name in names}
    found = []
    for name in sorted(names):
        linked = reachable(name, links)
        if name in linked:
            found.append(f"{src / name}: its links lead back to itself")
        for path in sorted([*(src / name).rglob("*.h"), *(src / name).rglob("*.cpp")]):
            for number, line in enumerate(path.read_text().splitlines(), 1):
                include = INCLUDE.match(line)
                if include and include[1] in names - linked - {name}:
                    found.append(f"{path}:{number}: {name} does not link {include[1]}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)
