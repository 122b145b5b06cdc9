"""Replies under three of IFEval's rules at once. It needs no grader of its own, since `task=if` has their checkers.

The messages are CLINC150's (Larson et al. 2019, CC BY 3.0), as JSON Lines with `text`.

python examples/rules.py clinc150/train.jsonl > rules.jsonl
golf train task=if data.train_files=rules.jsonl data.max_response_length=32 method=golf_plus \
    actor_rollout_ref.model.path=ibm-granite/granite-4.0-350m data.train_batch_size=8 \
    actor_rollout_ref.actor.ppo_mini_batch_size=2 actor_rollout_ref.actor.optim.lr=5e-6 trainer.total_training_steps=9
"""

import json
import random
import sys
from pathlib import Path


def rules(rng: random.Random) -> list[tuple[str, str, dict]]:
    """Returns each rule's wording, id and arguments."""
    opener, keyword = (
        rng.choice(["Well", "Sure", "Okay", "Today"]),
        rng.choice(["garden", "quickly", "simple", "paper"]),
    )
    ending, limit = rng.choice(["Have a good day.", "See you soon.", "That is all."]), rng.choice([15, 20])
    return [
        ("Use no commas.", "punctuation:no_comma", {}),
        (f"Start with the word {opener}.", "first_word:first_word_answer", {"first_word": opener}),
        (f'Include the word "{keyword}".', "keywords:existence", {"keywords": [keyword]}),
        (f'End with exactly "{ending}"', "startend:end_checker", {"end_phrase": ending}),
        ('Do not use the word "the".', "keywords:forbidden_words", {"forbidden_words": ["the"]}),
        (
            f"Use fewer than {limit} words.",
            "length_constraints:number_words",
            {"num_words": limit, "relation": "less than"},
        ),
    ]


def rows(path: Path) -> list[dict]:
    rng, found = random.Random(0), []
    for one in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        wordings, ids, arguments = zip(*rng.sample(rules(rng), 3), strict=True)
        prompt = f"Reply to this message: {one['text']}\n{' '.join(wordings)}"
        found.append({"prompt": prompt, "instruction_id_list": ids, "kwargs": arguments})
    return found


if __name__ == "__main__":
    print(*map(json.dumps, rows(Path(sys.argv[1]))), sep="\n")
