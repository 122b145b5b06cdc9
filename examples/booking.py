"""Bookings as JSON, graded by a JSON Schema validator. The prompt names no key: the model learns them from the errors.

The messages are Restaurants-8k's (Coope et al. 2020, CC BY 4.0), in the JSON of PolyAI's task-specific-datasets.

python examples/booking.py restaurants8k/train_2.json > booking.jsonl
golf train task=examples/booking.py:grade data.train_files=booking.jsonl data.max_response_length=48 method=golf_plus \
    actor_rollout_ref.model.path=ibm-granite/granite-4.0-350m data.train_batch_size=8 \
    actor_rollout_ref.actor.ppo_mini_batch_size=2 actor_rollout_ref.actor.optim.lr=5e-6 trainer.total_training_steps=9
"""

import json
import re
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

KEYS = {"people": "guests", "date": "day", "time": "hour", "first_name": "first_name", "last_name": "last_name"}
KEY = r'(?:,\s*"|(?<="))({})"\s*:\s*"?'  # from the comma before it to its value
SCHEMA = {
    "type": "object",
    "propertyNames": {"enum": list(KEYS.values())},
    "additionalProperties": {"type": ["string", "integer", "null"]},
}


def words(value: object) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", str(value).lower()))


def agree(said: object, wanted: str) -> bool:
    """The labels' edges vary, as in "4" and "4 people", so half of the words are enough."""
    return 4 * len(words(said) & words(wanted)) >= len(words(said)) + len(words(wanted))


def wrong_details(found: dict, wanted: dict, prompt: str, response: str, pattern: str) -> list[tuple[int, str]]:
    """Returns each detail that the message or its labels contradict, with its place. `pattern` finds a key."""
    faults = []
    for key in filter(found.get, found):
        if not (place := re.search(pattern.format(re.escape(key)), response)):
            place = re.match("()", response)
        if key not in wanted:
            # A key that stands for a missing one should be changed, and any other dropped with its comma.
            start = place.start(1) if wanted.keys() - found.keys() else place.start()
            faults.append((start, f"The message gives no {key}."))
        elif str(found[key]).lower() not in prompt.lower() or not agree(found[key], wanted[key]):
            faults.append((place.end(), f"Copy the {key} word for word from the message."))
    return faults


def verdict(faults: list[tuple[int, str]], found: dict, wanted: dict) -> dict:
    if not faults:
        return {"score": 1.0, "passed": True, "critique": "Right."}
    critique = "\n".join(dict.fromkeys(text for _, text in sorted(faults)))
    return {"score": credit(found, wanted), "passed": False, "critique": critique, "fault_at": min(faults)[0]}


def place_for(missing: str, response: str, pattern: str) -> int:
    """A missing detail belongs in its empty value, or else before the last bracket."""
    empty = re.search(pattern.format(missing), response)
    return empty.end() if empty else len(re.sub(r"\s*[})][\s`]*\Z", "", response))


def credit(found: dict, wanted: dict) -> float:
    """Partial credit for right keys and values, so that a method without feedback has something to climb."""
    keys = found.keys() & wanted.keys()
    right = sum(agree(found[key], wanted[key]) for key in keys)
    return 0.1 + (0.6 * len(keys) + right) / (len(found) + len(wanted))


def grade(prompt: str, response: str, row: dict) -> dict:
    start, wanted = re.match(r"\s*(```\w*)?", response).end(), json.loads(row["details"])
    try:
        found = json.loads(response[start:].rstrip().removesuffix("```"))
    except json.JSONDecodeError as error:
        place = start + error.pos if error.pos < len(response[start:].rstrip()) else None
        return {"score": 0.0, "passed": False, "critique": "Reply with one short JSON object.", "fault_at": place}
    if not isinstance(found, dict):
        return {"score": 0.0, "passed": False, "critique": "Reply with one short JSON object.", "fault_at": start}
    found = {key: value for key, value in found.items() if value or key not in KEYS.values()}  # null is no detail
    repeats = (list(re.finditer(KEY.format(key), response))[1:] for key in KEYS.values())
    faults = [(again.start(), "Give each key once.") for places in repeats for again in places]
    for error in Draft202012Validator(SCHEMA | {"required": list(wanted)}).iter_errors(found):
        if error.validator == "required":
            faults.append((place_for(error.message.split("'")[1], response, KEY), error.message))
        else:
            faults.append((response.find(f'"{error.path[0] if error.path else error.instance}"') + 1, error.message))
    known = {key: value for key, value in found.items() if key in KEYS.values()}
    return verdict(faults + wrong_details(known, wanted, prompt, response, KEY), found, wanted)


def bookings(path: Path, keys: dict[str, str]) -> dict[str, str]:
    """Returns the messages that give two details or more, each with those details as JSON."""
    found = {}
    for one in json.loads(path.read_text(encoding="utf-8")):
        message, spans = (
            one["userInput"].get("text", ""),
            {each["slot"]: each["valueSpan"] for each in one.get("labels", [])},
        )
        if len(spans) >= 2 and len(message.split()) > 4:
            details = {
                keys[slot]: message[span.get("startIndex", 0) : span["endIndex"]] for slot, span in spans.items()
            }
            found[message] = json.dumps(details)
    return found


def rows(path: Path) -> list[dict]:
    request = "Extract the booking details from this message as one line of JSON."
    return [
        {"prompt": f"{request}\nMessage: {message}", "details": details}
        for message, details in bookings(path, KEYS).items()
    ]


if __name__ == "__main__":
    print(*map(json.dumps, rows(Path(sys.argv[1]))), sep="\n")
