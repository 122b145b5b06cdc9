"""Loads a user's own code, and sends it to processes and machines that lack its files."""

import ast
import copyreg
import importlib.abc
import importlib.util
import inspect
import logging
import re
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from golf.core.errors import UserError
from golf.core.privacy import hide_secrets
from golf.core.seeds import derive_seed
from golf.core.text import shorten

logger = logging.getLogger(__name__)

_SLOW_IMPORT_SECONDS = 20.0
_LIBRARY = re.compile(rf"^<|/lib/python|^{re.escape(str(Path(__file__).parents[1]))}/")  # files that are not the user's


@dataclass(frozen=True)
class UserCode:
    """A name in a user's file, with the source of that file and of the `.py` files beside it that it imports.

    It pickles, and `load` then works where the files are missing. So do instances of a class that `load` returned.
    """

    path: Path
    name: str
    sources: dict[Path, bytes] = field(repr=False, hash=False)

    def __str__(self) -> str:
        return f"{self.path.name}:{self.name}"

    @classmethod
    def read(cls, reference: str) -> "UserCode":
        """Reads `path.py:name`, or `path.py` with an empty name. Nothing is run."""
        file, _, name = (reference, "", "") if reference.endswith(".py") else reference.rpartition(":")
        if not file.endswith(".py"):
            raise UserError(f"{reference} names no Python file. Write it as path.py:name.")
        path = Path(file).expanduser().absolute()
        sources: dict[Path, bytes] = {}
        pending = {path}
        while pending:
            found = pending.pop()
            try:
                sources[found] = found.read_bytes()
                tree = ast.parse(sources[found], found)
            except OSError as error:
                reason = error.strerror if found.exists() else "it does not exist"
                raise UserError(f"Cannot read {found}: {reason}. Check the path of {reference}.") from None
            except (SyntaxError, ValueError) as error:
                raise UserError(f"{found} is not valid Python: {error}.") from None
            neighbours = {
                path.with_name(f"{module}.py") for module in set(imported_names(tree)) - sys.stdlib_module_names
            }
            pending |= set(filter(Path.is_file, neighbours)) - sources.keys()
        return cls(path, name, dict(sorted(sources.items())))

    @property
    def is_class(self) -> bool:
        """Whether a `class` statement defines the name, which is known without running anything."""
        statements = (node for source in self.sources.values() for node in ast.parse(source).body)
        return any(isinstance(node, ast.ClassDef) and node.name == self.name for node in statements)

    def module(self, afresh: bool = False) -> ModuleType:
        """Runs the file, once in each process unless `afresh`. Raises UserError if that fails."""
        # The file's own name could hide a real module: reward files are often called math.py.
        main = f"golf_user_{derive_seed(str(self.path), list(self.sources.values())):x}"
        if afresh or main not in sys.modules:
            sys.modules.pop(main, None)
            for file, source in self.sources.items():
                _importer.add(main if file == self.path else file.stem, file, source)
            if str(self.path.parent) not in sys.path:
                sys.path.append(str(self.path.parent))  # for packages beside the file, on machines that have them
        slow = threading.Timer(_SLOW_IMPORT_SECONDS, logger.warning, ["Still waiting for %s to load.", self.path])
        slow.daemon = True
        if main not in sys.modules:
            slow.start()
        try:
            return importlib.import_module(main)
        except (Exception, SystemExit) as error:
            fix = " Install what it imports, on every node." if isinstance(error, ImportError) else ""
            raise UserError(f"Cannot load {self.path}: {describe_error(error)}.{fix}") from None
        finally:
            slow.cancel()

    def load(self) -> Any:
        """Runs the file and returns what it calls `name`. Raises UserError."""
        module = self.module()
        if not hasattr(module, self.name):
            kind, is_kind = ("class", inspect.isclass) if self.name[:1].isupper() else ("function", inspect.isfunction)
            own = [name for name, x in inspect.getmembers(module, is_kind) if x.__module__ == module.__name__]
            raise UserError(f"{self.path} has no {kind} {self.name}. It has: {', '.join(own) or 'none'}.")
        found = getattr(module, self.name)
        if inspect.isclass(found) and found.__module__ in _importer.files:
            copyreg.pickle(found, lambda instance: (_blank_instance, (self,), instance.__reduce_ex__(2)[2]))
        return found


def is_library(file: str) -> bool:
    return bool(_LIBRARY.search(file))


def describe_error(error: BaseException) -> str:
    """Returns the error's type and message, and the innermost line that is the user's own."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if (file := frame.f_code.co_filename) == "<dynamic-code>":  # cloudpickle keeps the name only in the globals
            file = frame.f_globals.get("__file__", file)
        if not is_library(file):
            place = f" ({Path(file).name}, line {line})"
    return shorten(hide_secrets(f"{type(error).__name__}: {error}"), 500) + place


def pickle_by_value(value: Any) -> bytes:
    """Pickles live objects together with the definitions of the user's classes and functions, which need no file.

    The user's modules are those in the working folder, beside the script, or beside a file that `UserCode` ran.
    """
    import cloudpickle

    script = getattr(sys.modules["__main__"], "__file__", None)
    files = [*_importer.files.values(), *([Path(script)] if script else [])]
    folders = {Path.cwd(), *(file.resolve().parent for file in files)}
    folders -= {Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib")}  # under `python -m pdb`
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for name, module in sys.modules.copy().items()
        if name not in registered and _is_own(name, module, folders)
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(value)
    except Exception as error:  # each kind of object refuses in its own way
        raise UserError(
            f"The environment, its tools and its rewards must be sent to other processes, but: {error}. "
            "Open files, clients and locks inside the function that uses them."
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports modules from source that is held in memory."""

    def __init__(self) -> None:
        self.files: dict[str, Path] = {}  # by module
        self._sources: dict[Path, bytes] = {}

    def add(self, module: str, file: Path, source: bytes) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        if module in self.files and (self.files[module], self._sources.get(file)) != (file, source):
            sys.modules.pop(module, None)  # another folder's file of the same name, or an older version
        self.files[module], self._sources[file] = file, source

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return importlib.util.spec_from_loader(fullname, self) if fullname in self.files else None

    def get_filename(self, fullname: str | None = None) -> str:
        return str(self.files[str(fullname)])

    def get_data(self, path: str) -> bytes:
        return self._sources[Path(path)]


_importer = _Importer()


def _blank_instance(code: UserCode) -> Any:
    cls = code.load()
    return cls.__new__(cls)


def imported_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _is_own(name: str, module: Any, folders: set[Path]) -> bool:
    if "." in name or name in ("golf", "__main__") or type(module) is not ModuleType or module.__name__ != name:
        return False
    file = vars(module).get("__file__") or ""
    # A package without __init__.py has only a path.
    places = list(vars(module).get("__path__", ())) or ([file] if file.endswith(".py") else [])
    return any(Path(place).resolve().parent in folders for place in places)
