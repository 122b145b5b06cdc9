"""Reads settings, from `key=value` arguments or a YAML file, and builds dataclasses from them.

Hydra, OmegaConf and PyYAML are imported on first use, so that a command given no settings starts quickly.
"""

import difflib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from golf.core.errors import UserError
from golf.core.privacy import HIDDEN, learn_secrets

T = TypeVar("T")

_PATH_KEY = re.compile(r"(?:^|[._])(?:path|dir|files?)$")
#: These take their value as it is typed, with its commas, colons and braces.
TEXT_SETTINGS = ("tasks.custom.prompt_template", "tasks.custom.system_prompt")
_LIST_ITEM = re.compile(r"""(?:'[^']*'|"[^"]*"|[^,])+""")
_INTERPOLATION = re.compile(r"(\\*)\$\{")


@dataclass(frozen=True)
class Override:
    """One `key=value` argument. The key is dotted, as in `tasks.math.workers`."""

    key: str
    value: Any
    adds: bool = False  # written with a plus
    deletes: bool = False  # written with a tilde


def parse_overrides(arguments: Iterable[str], *, yaml_values: bool = False) -> list[Override]:
    """Reads `key=value` arguments in Hydra's grammar, as verl does.

    With `yaml_values`, each value is YAML, as the commands that do not train take it. The two agree on numbers, lists,
    `true` and `null`. YAML also takes text with commas or brackets unquoted, and reads `yes` and an empty value.
    In both, a file's name needs no quotes.
    """
    return [_parse(argument, _parse_yaml if yaml_values else _parse_hydra) for argument in arguments]


def names_a_path(text: str) -> bool:
    """Tells whether `text`, or the file in `path.py:name`, exists."""
    return any(os.path.lexists(os.path.expanduser(path)) for path in (text, text.rpartition(":")[0]))  # noqa: PTH111


def escaped(value: Any) -> Any:
    """Returns `value` in the form that OmegaConf reads back as it is, with no `${...}` filled in."""
    return _map_texts(value, lambda text: _INTERPOLATION.sub(r"\1\1\\${", text))


def with_literal_paths(value: Any) -> Any:
    """Escapes each `${` in the name of a file or folder that exists. Any other stays an interpolation."""

    def literal(text: str) -> str:
        if "${" not in text:
            return text
        inside = text.find("/", text.rindex("${"))  # a new file may lie in such a folder
        return escaped(text) if names_a_path(text if inside < 0 else text[:inside]) else text

    return _map_texts(value, literal)


def format_overrides(settings: Mapping[str, Any]) -> list[str]:
    """Writes Python values as the `key=value` arguments that `parse_overrides` reads back."""
    return [f"{key}={_format_value(value)}" for key, value in settings.items()]


def nest(overrides: Iterable[Override]) -> dict[str, Any]:
    """Turns dotted keys into nested dicts: `a.b=1` gives `{"a": {"b": 1}}`. Later overrides win."""
    if not (overrides := list(overrides)):
        return {}
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    values = OmegaConf.create()
    for override in overrides:
        try:
            OmegaConf.update(values, override.key, with_literal_paths(override.value))
        except (OmegaConfBaseException, ValueError, TypeError) as error:
            raise UserError(f"Cannot set {override.key}: {str(error).splitlines()[0]}") from None
    return cast(dict[str, Any], OmegaConf.to_container(values))


def merge(base: Any, top: Any) -> Any:
    """Lays nested dicts over each other. Anything else in `top`, a list included, replaces what `base` has."""
    if not (isinstance(base, Mapping) and isinstance(top, Mapping)):
        return top
    return {**base, **{key: merge(base.get(key), value) for key, value in top.items()}}


def select(values: Any, key: str, default: Any = None) -> Any:
    """Reads a dotted key from nested dicts. Returns `default` if it is missing or null."""
    for part in key.split("."):
        values = values.get(part) if isinstance(values, Mapping) else None
    return default if values is None else values


def leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each setting under its dotted key. `tasks.sources` stays whole, since its names may hold dots."""
    for name, value in values.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping) and value and key != "tasks.sources":
            yield from leaves(value, f"{key}.")
        else:
            yield key, value


def check_secrets(values: Mapping[str, Any]) -> None:
    """Notes the secrets among settings, and refuses settings that came from a file without theirs."""
    learn_secrets(values)
    if lost := [key for key, value in leaves(values) if HIDDEN in str(value)]:
        raise UserError(f"{lost[0]} held a secret, which is never stored. Give it again on the command line.")


def read_yaml(path: Path) -> Any:
    """Returns a settings file's content, or `{}` if it is empty."""
    import yaml

    try:
        return yaml.safe_load(path.read_text(encoding="utf-8-sig")) or {}
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # The error's own text quotes the line, which may hold an API key.
        place = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise UserError(f"{path} is not valid YAML in UTF-8{place}.") from None


def build_settings(kind: type[T], values: Mapping[str, Any], section: str, hints: Mapping[str, str] | None = None) -> T:
    """Lays nested `values` over the defaults of the dataclass `kind`, converting each to its field's type.

    An unknown key or a wrong type is a UserError that names the key under `section`, such as `tasks`. `hints` maps
    names that users may try to the field that the message should suggest.
    """
    if values == {}:
        return kind()
    from omegaconf import OmegaConf

    _check_shape(values, kind, section, hints or {})
    with config_errors(section):
        merged = OmegaConf.merge(_unfrozen(OmegaConf.structured(kind)), with_literal_paths(dict(values)))
        return cast(T, OmegaConf.to_object(merged))


@contextmanager
def config_errors(section: str = "") -> Iterator[None]:
    """Turns an error of OmegaConf's into a UserError that names the key, which lies under `section`."""
    from omegaconf.errors import OmegaConfBaseException

    try:
        yield
    except OmegaConfBaseException as error:
        key = ".".join(filter(None, [section, error.full_key])) or "settings"
        raise UserError(f"{key}: {str(error).splitlines()[0]}") from None


def unknown_setting(key: str, known: Iterable[str], meant: str | None = None) -> UserError:
    """Returns the error for a dotted key that does not exist. It suggests the known key nearest to `meant` or `key`."""
    keys, meant = [other for other in known if other != key], meant or key
    same_name = [other for other in keys if other.rpartition(".")[2] == meant.rpartition(".")[2]]
    close = difflib.get_close_matches(meant, keys, 1, 0.9) or difflib.get_close_matches(meant, same_name or keys, 1, 0)
    return UserError(f"There is no setting {key}." + (f" Did you mean {close[0]}?" if close else ""))


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _parse(argument: str, parse: Callable[[str], Override]) -> Override:
    """Takes a value as it is written where the grammar would refuse or misread a name, such as `José (1).csv`."""
    key, _, text = argument.partition("=")
    is_quoted = re.fullmatch(r"""(['"])(?:\\.|(?!\1).)*\1""", text, re.DOTALL)
    if key.lstrip("+") in TEXT_SETTINGS and text != "null" and not is_quoted:
        return replace(parse(f"{key}=x"), value=text)
    is_path_key = bool(_PATH_KEY.search(key))
    try:
        override = parse(argument)
    except UserError:
        # Commas separate values, except in the name of a folder that is yet to be made.
        is_plain = not text.startswith(("[", "{", "'", '"')) and ("," not in text or key.endswith("dir"))
        if text and (is_plain or names_a_path(text)):
            return replace(parse(f"{key}=x"), value=text)
        if text.startswith("[") and text.endswith("]"):
            items = [_parse(f"{key}={item.strip()}", parse).value for item in _LIST_ITEM.findall(text[1:-1])]
            return replace(parse(f"{key}=x"), value=items)
        raise
    if isinstance(override.value, int | float):  # `seed=1` is a number, even beside a folder of that name
        is_name = is_path_key and not isinstance(override.value, bool)
    else:
        is_name = text not in ("null", "~") and override.value != text and names_a_path(text)
    return replace(override, value=text) if is_name else override


def _parse_hydra(argument: str) -> Override:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        parsed = OverridesParser.create().parse_override(argument)
    except (HydraException, UnicodeError):
        raise _unreadable(argument) from None
    if parsed.is_sweep_override():
        raise UserError(
            f"{argument!r} has several values. Write a list as {parsed.key_or_group}=[a,b], or sweep with --multirun."
        )
    return Override(parsed.key_or_group, parsed.value(), parsed.is_add() or parsed.is_force_add(), parsed.is_delete())


def _parse_yaml(argument: str) -> Override:
    import yaml
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    key, equals, text = argument.lstrip("+").partition("=")
    try:
        read: Any = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"]))
    except (yaml.YAMLError, OmegaConfBaseException, ValueError, TypeError):
        raise _unreadable(argument) from None
    if not (key and equals):
        raise _unreadable(argument)
    return Override(key, read["value"], adds=argument.startswith("+"))


def _unreadable(argument: str) -> UserError:
    return UserError(
        f"Cannot read {argument!r}. Write key=value, and put a value with unusual characters in quotes "
        "that reach GOLF: \"key='value'\"."
    )


def _format_value(value: Any) -> str:
    from hydra.core.override_parser.types import Quote, QuotedString

    if isinstance(value, str | os.PathLike):
        return QuotedString(str(value), Quote.single).with_quotes()
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_format_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_format_value, value)) + "]"
    return "null" if value is None else str(value)


def _unfrozen(config: Any) -> Any:
    """OmegaConf would refuse to merge into a frozen dataclass inside another."""
    from omegaconf import OmegaConf

    OmegaConf.set_readonly(config, False)
    for _, child in config.items_ex(resolve=False):
        if OmegaConf.is_dict(child):
            _unfrozen(child)
    return config


def _check_shape(value: Any, kind: Any, key: str, hints: Mapping[str, str]) -> None:
    """Finds the mistakes that OmegaConf lets through, or reports without the key or without a remedy."""
    if get_origin(kind) in (Union, UnionType):
        kinds = [option for option in get_args(kind) if option is not NoneType]
        if value is None or len(kinds) > 1:
            return
        (kind,) = kinds
    is_list = isinstance(value, Sequence) and not isinstance(value, str)
    container = get_origin(kind) or kind
    if container in (list, tuple):
        if not is_list:
            raise UserError(f"{key} is {value!r}, but must be a list: [a,b].")
        for index, item in enumerate(value if container is list and get_args(kind) else ()):
            _check_shape(item, get_args(kind)[0], f"{key}[{index}]", hints)
    elif container is dict or is_dataclass(kind):
        if not isinstance(value, Mapping):
            raise UserError(f"{key} is {value!r}, but it is a group of settings. Write {key}.<key>=value.")
        if is_dataclass(kind):
            names, kinds_by_name = [setting.name for setting in fields(kind)], get_type_hints(kind)
            for name, item in value.items():
                if name not in names:
                    known = (f"{key}.{other}" for other in names)
                    raise unknown_setting(f"{key}.{name}", known, f"{key}.{hints.get(name, name)}")
                _check_shape(item, kinds_by_name[name], f"{key}.{name}", hints)
    elif kind in (str, int, float, bool) and (is_list or isinstance(value, Mapping)):
        raise UserError(f"{key} takes one value, not a list or nested settings. Put text with punctuation in quotes.")
