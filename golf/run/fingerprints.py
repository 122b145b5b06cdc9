"""Digests of what decides a result, so that a stored one is reused only while they are the same."""

import ast
import hashlib
import inspect
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from golf.core.user_code import imported_names, is_library

_WEIGHTS = {".safetensors", ".bin", ".pt", ".distcp"}
_SAMPLED_BLOCKS, _BLOCK_BYTES = 256, 4096  # of a file of weights, which training changes throughout


def of_values(values: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(json.dumps(value, default=_lasting_text, skipkeys=True).encode())
    return digest.hexdigest()[:12]


def of_files(files: Iterable[Path]) -> str:
    return of_values(hashlib.sha256(block).hexdigest() for file in files for block in _blocks(file))


def of_model(name: str) -> str | None:
    """A folder is known by its content, and a hub's model by its commit. None if neither is."""
    if (folder := Path(name).expanduser()).is_dir():
        files = sorted(file for file in folder.iterdir() if file.suffix in _WEIGHTS and file.is_file())
        return of_values(hashlib.sha256(block).hexdigest() for file in files for block in _some_blocks(file))
    from huggingface_hub import hf_hub_download

    with suppress(OSError, ValueError):  # loading it will name the cause
        return Path(hf_hub_download(name, "config.json")).parent.name[:12]
    return None


def of_code(files: Iterable[Path]) -> str:
    """Comments and layout do not count, and nor does the place of a file."""
    return of_values(sorted(ast.unparse(tree) for file in files if (tree := _parsed(file))))


def of_objects(value: Any) -> str:
    """For a live environment or reward, which has no file. A pickle would change from one process to the next."""
    return of_values([_essence(value, set())])


def code_files(setting: Any) -> list[Path]:
    """Returns the user's own Python files that settings name, as `path.py` or `path.py:member`."""
    if isinstance(setting, Mapping | list):
        values = setting.values() if isinstance(setting, Mapping) else setting
        return [file for value in values for file in code_files(value)]
    named = re.fullmatch(r"(?:verifiers:|mcp:)?(.+\.py)(?::[\w,]+)?", str(setting))
    return list(filter(Path.is_file, [Path(named[1]).expanduser()] if named else []))


def with_helpers(files: Iterable[Path]) -> list[Path]:
    """Adds the modules and packages that they import from beside them, the working folder or PYTHONPATH."""
    found, pending = set(), {file.resolve() for file in files}
    roots = {*(file.parent for file in pending), *map(Path, os.environ.get("PYTHONPATH", "").split(os.pathsep)), Path()}
    while pending:
        found.add(file := pending.pop())
        names = set(imported_names(_parsed(file) or ast.Pass())) - sys.stdlib_module_names - {"golf"}
        for place in (root.resolve() / name for root in roots for name in names):
            helpers = [place.with_suffix(".py"), *place.rglob("*.py")] if not is_library(str(place)) else []
            pending |= set(filter(Path.is_file, helpers)) - found
    return sorted(found)


def _parsed(file: Path) -> ast.Module | None:
    try:
        return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # nothing can have imported it
        return None


def _blocks(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from iter(partial(stream.read, 2**22), b"")


def _some_blocks(file: Path) -> Iterator[bytes]:
    size = file.stat().st_size
    with file.open("rb") as stream:
        for start in range(0, size, max(_BLOCK_BYTES, size // _SAMPLED_BLOCKS)):
            stream.seek(start)
            yield stream.read(_BLOCK_BYTES)


def _lasting_text(value: Any) -> str:
    """An environment's rows may hold sets and objects, whose order and addresses differ from process to process."""
    if isinstance(value, set | frozenset):
        return str(sorted(map(_lasting_text, value)))
    return re.sub(r" at 0x[0-9a-f]+", "", str(value))


def _essence(value: Any, within: set[int]) -> Any:
    """Follows the user's own functions, classes and objects, and ours. A library's are known by name alone."""
    if value is None or isinstance(value, str | bytes | int | float | set | frozenset | Path | re.Pattern):
        return value
    if id(value) in within:
        return None
    inner = partial(_essence, within=within | {id(value)})
    match value:
        case Mapping():
            return [[str(key), inner(item)] for key, item in value.items()]
        case list() | tuple():
            return [*map(inner, value)]
        case CodeType():
            return [value.co_code, value.co_names, inner(value.co_consts)]
        case MethodType():
            return inner([value.__func__, value.__self__])
        case partial():
            return inner([value.func, value.args, value.keywords])
        case staticmethod() | classmethod():
            return inner(value.__func__)
        case FunctionType() if _is_users(value):
            used = {name: value.__globals__.get(name) for name in sorted(_names_in(value.__code__))}
            return inner([value.__code__, value.__defaults__, inspect.getclosurevars(value).nonlocals, used])
        case type() if _is_users(value):
            own = {name: item for name, item in sorted(vars(value).items()) if callable(item) or name[:1] != "_"}
            return inner([value.__bases__, own])
        case ModuleType() if (file := getattr(value, "__file__", None)) and not is_library(file):
            return of_code(with_helpers([Path(file)]))
        case FunctionType():  # one of our wrappers may hold the user's function
            held = inspect.getclosurevars(value).nonlocals if value.__module__.startswith("golf.") else {}
            return [value.__name__, inner(held)]
        case type() | ModuleType():
            return value.__name__
    is_followed = _is_users(type(value)) or type(value).__module__.startswith("golf.")
    return inner([type(value), dict(sorted(getattr(value, "__dict__", {}).items())) if is_followed else None])


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(one) for one in code.co_consts if isinstance(one, CodeType)))


def _is_users(definition: Any) -> bool:
    name = str(definition.__module__)
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    return name == "__main__" or not (name.partition(".")[0] in sys.stdlib_module_names or is_library(file))
