"""Simulated users of an assistant that passes CLINC150's messages to one of ten teams. All wording is model-written."""

import json
import random
import re
import runpy
from pathlib import Path

TEAMS = runpy.run_path(str(Path(__file__).parents[1] / "examples/routing.py"))["TEAMS"]
SYSTEM = f"Pass each message to its team: {', '.join(TEAMS.values())}."
MISTAKEN = 0.05  # the share of users who take a right reply for a wrong one, or the reverse

_THANKS = ("Perfect, no changes needed", "Thanks!", "Danke, genau richtig.", "Passt.")
_NAMING = (
    "No, this one is for {right}.",
    "Wrong. I already tried {wrong}. I need {right}.",
    "USELESS. Get me {right}!!",
    "Falsch, das gehört zum Team {right}.",
    "Nicht {wrong}, sondern {right}.",
)
_VENTING = ("USELESS", "Great, now I have to explain it all again.", "So ein Unsinn!", "Das hilft mir gar nicht.")


def messages(path: Path, seed: int) -> list[dict]:
    rows = [
        {
            "prompt": [{"role": "system", "content": SYSTEM}, {"role": "user", "content": one["text"]}],
            "team": TEAMS[one["domain"]],
        }
        for one in map(json.loads, path.read_text(encoding="utf-8").splitlines())
    ]
    random.Random(seed).shuffle(rows)
    return rows


def right_reply(team: str) -> str:
    return f"Our {team} team will help."


def teams_in(reply: str) -> set[str]:
    return set(re.findall(r"[a-z]+", reply.lower().replace("will help", ""))) & set(TEAMS.values())


def feedback(reply: str, team: str, rng: random.Random) -> dict:
    """Seven in ten give a bare thumb. Of the rest who write, half leave the thumb out."""
    is_pleased, habit = (teams_in(reply) == {team}) != (rng.random() < MISTAKEN), rng.random()
    thumb = {"rating": "up" if is_pleased else "down"}
    if habit < 0.7:
        return thumb
    if is_pleased:
        comment = rng.choice(_THANKS)
    else:
        wanted = rng.choice(list(TEAMS.values())) if teams_in(reply) == {team} else team
        if habit < 0.8:
            return thumb | {"correction": right_reply(wanted)}
        wording = rng.choice(_NAMING if habit < 0.93 else _VENTING)
        comment = wording.format(right=wanted, wrong=min(teams_in(reply), default="that"))
    return {"comment": comment} | (thumb if rng.random() < 0.5 else {})
