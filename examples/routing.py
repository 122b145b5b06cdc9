"""Routing: send each message to one of ten teams. The critique states the right team, as a reviewer would.

The messages are CLINC150's (Larson et al. 2019, CC BY 3.0), as JSON Lines with `text` and `domain`.

python examples/routing.py clinc150/train.jsonl > routing.jsonl
golf train task=examples/routing.py:grade data.train_files=routing.jsonl data.max_response_length=10 method=golf_plus \
    data.train_batch_size=8 actor_rollout_ref.actor.optim.lr=3e-4
"""

import json
import re
import sys
from pathlib import Path

TEAMS = {
    "auto_and_commute": "cars",
    "banking": "banking",
    "credit_cards": "cards",
    "home": "home",
    "kitchen_and_dining": "food",
    "meta": "settings",
    "small_talk": "chat",
    "travel": "travel",
    "utility": "tools",
    "work": "work",
}


def grade(prompt: str, response: str, row: dict) -> dict:
    """With `correction`, golf_plus imitates the team's name and samples no repair."""
    score, critique = criticise(prompt, response, row)
    return {"score": score, "critique": critique, "correction": row["target"]}


def criticise(prompt: str, response: str, row: dict) -> tuple[float, str]:
    """Any wording passes that names the right team and no other."""
    if set(re.findall(r"[a-z]+", response.lower())) & set(TEAMS.values()) == {row["target"]}:
        return 1.0, "Right."
    return 0.0, f"No, this one goes to {row['target']}."


def rows(path: Path) -> list[dict]:
    instruction = f"Name the team for this message: {', '.join(TEAMS.values())}."
    return [
        {
            "prompt": [
                {"role": "system", "content": instruction},
                {"role": "user", "content": f"{one['text']}\nWhich team?"},
            ],
            "target": TEAMS[one["domain"]],
        }
        for one in map(json.loads, path.read_text(encoding="utf-8").splitlines())
    ]


if __name__ == "__main__":
    print(*map(json.dumps, rows(Path(sys.argv[1]))), sep="\n")
