"""Bookings as a Python call, which runs in the sandbox. The prompt says everything, so GRPO has a fair chance.

The messages are those of booking.py, beside this file.

python examples/calls.py restaurants8k/train_2.json > calls.jsonl
golf train task=examples/calls.py:grade data.train_files=calls.jsonl data.max_response_length=40 method=golf_plus \
    actor_rollout_ref.model.path=ibm-granite/granite-4.0-350m data.train_batch_size=8 \
    actor_rollout_ref.actor.ppo_mini_batch_size=2 actor_rollout_ref.actor.optim.lr=5e-6 trainer.total_training_steps=9
"""

import json
import re
import sys
from pathlib import Path

from booking import KEYS, bookings, place_for, verdict, wrong_details

from golf.tools import python

SIGNATURE = f"book(*, {', '.join(f'{name}=None' for name in KEYS)})"
KEYWORD = r"""(?:,\s*|\b)({})\s*=\s*["']?"""  # from the comma before it to its value
PROGRAM = """
import json
def {signature}:
    print(json.dumps({{name: value for name, value in locals().items() if value is not None}}, default=str))
try:
    eval({call!r})
except SyntaxError as error:
    place = f" at line {{error.lineno}}, column {{error.offset}}" if error.offset else ""
    raise SystemExit(f"SyntaxError: {{error.msg}}{{place}}")
"""


def grade(prompt: str, response: str, row: dict) -> dict:
    """Python's own errors come with no `fault_at`. GOLF finds the name or the column that they cite."""
    call = re.sub(r"\A\s*(```\w*|Call:)|```\s*\Z", "", response).strip()
    output = python(PROGRAM.format(signature=SIGNATURE, call=call))
    if not call.startswith("book("):
        return {
            "score": 0.0,
            "passed": False,
            "critique": "Reply with the call alone.",
            "fault_at": response.find(call),
        }
    try:
        found = dict(json.loads(output))
    except (ValueError, TypeError):
        return {"score": 0.05, "passed": False, "critique": output}
    wanted = json.loads(row["details"])
    faults = [(place_for(key, response, KEYWORD), f"'{key}' is missing.") for key in wanted if not found.get(key)]
    return verdict(faults + wrong_details(found, wanted, prompt, response, KEYWORD), found, wanted)


def rows(path: Path) -> list[dict]:
    example = 'Message: Two of us on Friday, please\nCall: book(people="Two", date="Friday")'
    request = (
        f"Write the Python call for a message. Keywords: {', '.join(KEYS)}. Use only those that the message gives."
    )
    return [
        {"prompt": f"{request}\n{example}\nMessage: {message}\nCall:", "details": details}
        for message, details in bookings(path, {name: name for name in KEYS}).items()
    ]


if __name__ == "__main__":
    print(*map(json.dumps, rows(Path(sys.argv[1]))), sep="\n")
