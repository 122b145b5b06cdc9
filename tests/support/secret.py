"""A task that only feedback can teach, with its tiny model. `python -m tests.support.secret FOLDER` writes it."""

import random
import sys
from pathlib import Path

import torch

from golf.core.chat_format import ChatFormat
from golf.core.types import Verdict
from golf.method.algorithms import Golf
from golf.method.records import Round
from tests.support import tiny
from tests.support.prompts import refinement_messages
from tests.support.runs import write_lines

QUESTION = [{"role": "user", "content": "say secret"}]
ONE_ATTEMPT = 34  # tokens: room for no more in a refinement prompt
REWARD = """
from os.path import commonprefix

def reward(prompt, response, row):
    place = None if response == "g c e b" else len(commonprefix([response, "g c e b"]))
    return {"score": place is None, "critique": "secret is g c e b", "fault_at": place}
"""


def write_task(folder):
    """Returns its overrides. Unaided, the model says "a" or guesses four letters."""
    folder.mkdir(parents=True, exist_ok=True)
    model, chat, rng = tiny.tiny_model(), ChatFormat(tiny.tiny_tokenizer(), [0]), random.Random(0)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)

    def loss(examples):
        tokens = torch.tensor(
            [[*chat.prompt_tokens(messages), *chat.text_tokens(answer), 0] for messages, answer in examples]
        )
        labels = tokens.clone()
        labels[:, : len(chat.prompt_tokens(examples[0][0]))] = -100
        return model(tokens, labels=labels).loss

    def guess():
        return " ".join(rng.choices("bcdefgh", k=4))

    def told(attempt):
        secret, sample = guess(), chat.sample([*chat.text_tokens(attempt), 0], [])
        attempts = Round(QUESTION, [], [sample], [Verdict(0, False, f"secret is {secret}")])
        return refinement_messages(Golf(), attempts, "say", chat, ONE_ATTEMPT), secret

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # so that the model does not depend on the machine's cores
    for _ in range(200):
        optimizer.zero_grad()
        unaided = loss([(QUESTION, "a")]) + loss([(QUESTION, guess()) for _ in range(16)]) / 7
        (unaided + loss([told("a") for _ in range(8)]) + loss([told(guess()) for _ in range(8)])).backward()
        optimizer.step()
    torch.set_num_threads(threads)

    (folder / "reward.py").write_text(REWARD)
    row = {"prompt": QUESTION, "target": "g c e b", "target_lst": ["a", "g c e b"]}
    train = write_lines(folder / "train.jsonl", [row | {"id": number} for number in range(6)])
    val = write_lines(folder / "val.jsonl", [{"prompt": QUESTION, "data_source": name} for name in ("one", "two")])
    return [
        "hardware=cpu",
        f"task={folder}/reward.py:reward",
        "tasks.custom.concurrency=1",
        "method.accept_copies=true",  # here a copy of the critique is the whole answer
        "method.request=say",
        "method.layout=quoted",  # the only one that the model was taught to read
        f"data.train_files={train}",
        f"data.val_files={val}",
        f"data.max_prompt_length={ONE_ATTEMPT}",
        "data.max_response_length=5",
        f"actor_rollout_ref.model.path={tiny.save(model, folder / 'model')}",
        "actor_rollout_ref.actor.optim.lr=1e-3",
        "trainer.total_training_steps=24",
        "trainer.test_freq=6",
        "trainer.save_freq=3",
        "trainer.max_actor_ckpt_to_keep=null",
    ]


def for_golf_plus(overrides):
    """The model cannot read a repair prompt, so it finds the secret by bans alone, a letter at a time."""
    kept = [one for one in overrides if not one.startswith("method.layout")]
    return [*kept, "method=golf_plus", "method.max_repairs=40", "data.max_response_length=8"]


if __name__ == "__main__":
    write_task(Path(sys.argv[1]))
