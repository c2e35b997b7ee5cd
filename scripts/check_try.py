#!/usr/bin/python3
"""Check that no WEIR_TRY follows another member of a braced initialiser.

When it returns from there, GCC does not destroy the members that it has made, so they leak.
"""

import re
import sys
from pathlib import Path
from typing import Iterator

TOKEN = re.compile(r"""//.*|R"\((?s:.*?)\)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|WEIR_TRY|[{}(),]""")
# As clang-format writes them, a block's brace follows a space, and so do only these initialisers'.
BEFORE_INITIALISER = re.compile(r"(\S|(return|[=,(])\s+)\Z")


def offending_lines(text: str) -> Iterator[int]:
    opened: list[str] = []
    for token in TOKEN.finditer(text):
        if token[0] == "(":
            opened.append("parentheses")
        elif token[0] == "{":
            before = text[max(0, token.start() - 120):token.start()]
            opened.append("first member" if BEFORE_INITIALISER.search(before) else "block")
        elif token[0] in ")}":
            opened.pop()
        elif token[0] == "," and opened[-1:] == ["first member"]:
            opened[-1] = "later member"
        elif token[0] == "WEIR_TRY":
            if [each for each in opened if each in ("block", "later member")][-1:] == ["later member"]:
                yield text.count("\n", 0, token.start()) + 1


if __name__ == "__main__":
    paths = sorted(path for path in Path(sys.argv[1]).rglob("*") if path.suffix in (".cpp", ".h"))
    sys.exit("\n".join(f"{path}:{line}: give this WEIR_TRY a statement of its own"
                       for path in paths for line in offending_lines(path.read_text())) or None)
