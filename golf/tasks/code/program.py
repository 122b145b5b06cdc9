"""Finds the program in a response, and the imports that LeetCode and LiveCodeBench would give it."""

import builtins
import importlib.util
import re
import textwrap
from collections.abc import Collection
from functools import cache

from golf.core.reasoning import without_reasoning
from golf.core.text import line_start
from golf.tasks.code.blocks import Block, final_versions

MAX_PROGRAM_CHARACTERS = 1_000_000
_MAX_BLOCKS = 20  # from the end, so that a looping answer costs no more than a plain one

# An opening fence may end a line of prose: "Here it is: ```python".
_OPENING = re.compile(r"(?<!`)(`{3,})[ \t]?([\w+#-]*)$")
_AFTER_A_FENCE = re.compile(r"(?:(?<=```)</\w{1,20}>|(?<=^```) [^`]{1,200})$")  # such as </answer>
_DEFINES_OR_READS = re.compile(
    r"^(?:def|class|import|from) |^\w+ = lambda\b|\binput\b|\bstdin\b|\bopen\(0", re.MULTILINE
)
# Where two modules share a name, the later one gives it.
_CONTEST_MODULES = (
    *("string", "re", "datetime", "collections", "heapq", "bisect", "copy", "math", "random", "statistics"),
    *("itertools", "functools", "operator", "io", "sys", "json", "typing"),
)


def extract_program(response: str, wanted: Collection[str] = ()) -> str | None:
    """Returns the program to grade: the last that gives the tests their `wanted` names, or that reads input."""

    def fit(program: Block) -> tuple[int, ...]:
        if not wanted:
            return (program.is_script,)
        given = program.defines.intersection(wanted)
        return len(given), len(given - program.borrowed)

    programs = programs_in(response)
    return max(reversed(programs), key=fit).code if programs else None


def programs_in(response: str) -> list[Block]:
    """Returns the fenced blocks, outside any reasoning, that could be the program. There is usually one.

    Blocks tagged as Python come before others, and those that define or read something before examples of use.
    """
    blocks = _blocks(without_reasoning(response))
    codes = [code for tag, code in blocks if tag.lower().startswith("py")] or [code for _, code in blocks]
    codes = [code for code in codes if _DEFINES_OR_READS.search(code)] or codes
    return final_versions(codes[-_MAX_BLOCKS:])


def place_of_line(response: str, program: str, line: int) -> int | None:
    """Returns the offset in the response of a line of its program, which may have been dedented or pieced together."""
    if (within := line_start(program, line)) is None:
        return None
    if (start := response.rfind(program)) >= 0:
        return start + within
    place = response.rfind(program[within:].partition("\n")[0])
    return place if place >= 0 else None


def fenced(program: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", program)), default=0))
    return f"{fence}python\n{program}\n{fence}"


def _blocks(text: str) -> list[tuple[str, str]]:
    """Returns the language tag and the code of each block that is closed and not empty."""
    blocks = []
    fence, tag = "", ""
    lines: list[str] = []
    for line in text.replace("\r\n", "\n").split("\n"):
        bare = _AFTER_A_FENCE.sub("", line.rstrip()) if fence else line.rstrip()
        if not fence:
            if opening := _OPENING.search(bare):
                (fence, tag), lines = opening.groups(), []
        elif bare.endswith(fence) and not bare.lstrip().startswith("#"):
            # The closing fence may follow the last statement directly.
            code = textwrap.dedent("\n".join([*lines, bare.rstrip("`")])).strip("\n")
            if code:
                blocks.append((tag, code))
            fence = ""
        else:
            lines.append(line)
    return blocks


def imports_for(program: str) -> str:
    """Returns imports for the names that the program mentions. Importing all would double the cost of a test."""
    statements = _import_statements()
    words = set(re.findall(r"(?<![\w.])\w+", program))
    return "\n".join(statements[name] for name in sorted(words & statements.keys()))


@cache
def _import_statements() -> dict[str, str]:
    statements = {}
    for module_name in _CONTEST_MODULES:
        module = importlib.import_module(module_name)
        names = getattr(module, "__all__", dir(module))
        if module_name == "sys":  # Its other names depend on what this process has done.
            names = ["stdin", "stdout", "stderr", "maxsize", "setrecursionlimit"]
        for name in names:
            # `pow` and `open` stay the built-in ones, and `Counter` the real class and not typing's alias.
            if not (
                name.startswith("_") or hasattr(builtins, name) or (module_name == "typing" and name in statements)
            ):
                statements[name] = f"from {module_name} import {name}"
    statements |= {name: f"import {name}" for name in _CONTEST_MODULES}
    if importlib.util.find_spec("sortedcontainers"):
        statements |= {
            name: f"from sortedcontainers import {name}" for name in ("SortedList", "SortedDict", "SortedSet")
        }
    return statements
