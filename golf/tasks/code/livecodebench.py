"""Decodes the tests of LiveCodeBench (Jain et al. 2024, arXiv 2403.07974)."""

import base64
import pickletools
import zlib
from collections.abc import Mapping
from itertools import islice
from typing import Any

from golf.data.cells import is_missing
from golf.tasks.code import suite

PUBLIC, PRIVATE = "public_test_cases", "private_test_cases"
_PICKLE_FRAMING = {"PROTO", "FRAME", "MEMOIZE", "PUT", "BINPUT", "STOP"}


def tests_of(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the tests in the form of a verl row's ground truth. Raises ValueError."""
    cases = [case for column in (PUBLIC, PRIVATE) for case in _cases(fields.get(column), column)]
    metadata = {} if is_missing(fields.get("metadata")) else fields["metadata"]
    if isinstance(metadata, str):
        metadata = suite.parse_json(metadata)
    if not isinstance(metadata, Mapping):
        raise ValueError("`metadata` must be a JSON object")
    return {
        "inputs": [case["input"] for case in cases],
        "outputs": [case["output"] for case in cases],
        "testtype": cases[0].get("testtype") if cases else None,
        "fn_name": metadata.get("func_name"),
        "time_limit": None,
    }


def _cases(value: Any, column: str) -> list[Mapping[str, Any]]:
    if is_missing(value):
        return []
    if isinstance(value, str):
        value = suite.parse_json(value if value.lstrip().startswith("[") else _unpack(value, column))
    if isinstance(value, list) and all(
        isinstance(case, Mapping) and {"input", "output"} <= set(case) for case in value
    ):
        return value
    raise ValueError(f"`{column}` must list objects with an `input` and an `output`")


def _unpack(packed: str, column: str) -> str:
    """Undoes base64, zlib and pickle. The pickle is taken apart and never loaded, so it cannot run anything."""
    try:
        inflater = zlib.decompressobj()
        pickled = inflater.decompress(base64.b64decode(packed), suite.MAX_BYTES + 1)
        if len(pickled) > suite.MAX_BYTES:
            raise ValueError(f"decoded, it is larger than the limit of {suite.MAX_BYTES >> 20} MiB")
        if not inflater.eof:
            raise ValueError("it is cut short")
        operations = islice(pickletools.genops(pickled), 10)
        content = [(op.name, argument) for op, argument, _ in operations if op.name not in _PICKLE_FRAMING]
    except (ValueError, zlib.error) as error:
        raise ValueError(f"`{column}` cannot be decoded: {error}") from None
    if len(content) != 1 or "UNICODE" not in content[0][0]:
        raise ValueError(f"`{column}` holds a pickle of something other than one string, which is never loaded")
    return str(content[0][1])
