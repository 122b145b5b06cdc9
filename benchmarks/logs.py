"""Learns from simulated users' feedback, which `golf serve` has logged, and tests on messages that no log holds.

The assistant is SmolLM2-135M after a few examples. Each study goes on where it stopped:
  tune     tries settings on validation messages
  compare  runs the methods on three logs, and tests them
  rounds   serves, collects and runs `golf round`, three times
"""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean

import logs_users as users
from feedback_report import interval
from feedback_tasks import write_rows
from openai import AsyncOpenAI

from golf.core.concurrency import work_through
from golf.evaluation.sources import locate

HERE = Path(__file__).parent.absolute()
BASE, READER = "HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-4.0-350m"
EXAMPLES, LOGGED, TESTED, TUNING_SEED = 80, 240, 200, 100
GOLF = (sys.executable, "-m", "golf")
SHARED = (
    *("hardware=cpu", "precision=auto", "data.max_response_length=10"),
    *("trainer.val_before_train=false", "actor_rollout_ref.actor.checkpoint.save_contents=[model]"),
)
#: What each method sees of a user's feedback, and its overrides.
METHODS = {
    "liked": (lambda said: {"rating": "up"} if said.get("rating") == "up" else {}, ()),
    "thumbs": (lambda said: {"rating": said["rating"]} if "rating" in said else {}, ()),
    "all": (dict, ()),
    "unread": (dict, (f"method={HERE}/controls.py:Unread",)),
    "reader": (dict, ("refiner.model=reader", "refiner.max_tokens=12")),
}


@contextmanager
def serving(model: object, *flags: object) -> Iterator[str]:
    command = [*GOLF, "serve", *map(str, (model, *flags)), "--port=0", "--hardware=cpu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip() + "/v1"
        finally:
            server.terminate()


def replies(url: str, prompts: list, temperature: float = 0.0, max_tokens: int = 10) -> list[tuple[str, str]]:
    """Returns each reply's id and text."""

    async def ask_all() -> list:
        async with AsyncOpenAI(base_url=url, api_key="none") as client:

            async def ask(seed: int) -> tuple[str, str]:
                reply = await client.chat.completions.create(
                    model="any", messages=prompts[seed], temperature=temperature, max_tokens=max_tokens, seed=seed
                )
                return reply.id, reply.choices[0].message.content

            return await work_through(range(len(prompts)), ask, "asking", 50)

    return asyncio.run(ask_all())


def examine(url: str, rows: list[dict]) -> dict[str, float]:
    routed = replies(url, [row["prompt"] for row in rows])
    quiz = [line.split(" | ") for line in (HERE / "logs_questions.txt").read_text().splitlines()]
    answered = replies(url, [[{"role": "user", "content": question}] for question, _ in quiz], max_tokens=20)
    return {
        "routed": fmean(users.teams_in(text) == {row["team"]} for row, (_, text) in zip(rows, routed, strict=True)),
        "general": fmean(
            bool(re.search(rf"\b(?:{answer})", text, re.IGNORECASE))
            for (_, answer), (_, text) in zip(quiz, answered, strict=True)
        ),
    }


def collect(url: str, rows: list[dict], seed: int) -> list[dict]:
    """Returns each reply with what its user says of it."""
    rng, sent = random.Random(seed), replies(url, [row["prompt"] for row in rows], temperature=1.0)
    return [
        {"id": name, "prompt": row["prompt"], "response": text, "said": users.feedback(text, row["team"], rng)}
        for row, (name, text) in zip(rows, sent, strict=True)
    ]


class Study:
    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self.folder, self.assistant = data / "clinc150", folder, folder / "assistant"
        rows = users.messages(self.data / "train.jsonl", 0)
        examples = [
            {"prompt": one["prompt"], "response": users.right_reply(one["team"]), "rating": "up"} for one in rows
        ]
        self.train(self.assistant, BASE, examples[:EXAMPLES], ["trainer.total_epochs=2"])
        self.unseen = rows[EXAMPLES:]

    def test_rows(self, seed: int) -> list[dict]:
        return users.messages(self.data / f"{'val' if seed == TUNING_SEED else 'test'}.jsonl", 0)[:TESTED]

    def log(self, seed: int) -> list[dict]:
        if not (path := self.folder / f"log_{seed}.jsonl").exists():
            with serving(self.assistant) as url:
                write_rows(path, collect(url, random.Random(seed).sample(self.unseen, LOGGED), seed))
        return [*map(json.loads, path.read_text().splitlines())]

    def train(self, run: Path, model: object, rows: list[dict], overrides: list[str], **variables: str) -> None:
        write_rows(log := run.with_name(f"{run.name}.jsonl"), rows)
        if not (run / "latest_checkpointed_iteration.txt").exists():
            own = [f"actor_rollout_ref.model.path='{model}'", f"trainer.default_local_dir='{run}'"]
            own += [f"data.train_files='{log}'", "tasks.feedback.held_out=0", "trainer.save_freq=1000"]
            command = [*GOLF, "train", "task=feedback", *SHARED, *own, *overrides]
            subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | variables)

    def result(self, setting: str, seed: int) -> dict[str, float]:
        """A setting is `base`, `assistant`, or a method with any overrides after it, between colons."""
        method, *overrides = setting.split(":")
        run = self.folder / re.sub(r"[^\w.-]+", "_", f"{setting}_seed{seed}")
        if not (saved := run.with_name(f"{run.name}.json")).exists():
            if method in METHODS:
                seen, own = METHODS[method]
                rows = [
                    {"prompt": one["prompt"], "response": one["response"], **seen(one["said"])}
                    for one in self.log(seed)
                ]
                overrides = [*own, f"seed={seed}", *overrides]
                with ExitStack() as stack:
                    reader = {"REFINER_BASE_URL": stack.enter_context(serving(READER))} if method == "reader" else {}
                    self.train(run, self.assistant, rows, overrides, **reader)
            with serving({"base": BASE, "assistant": self.assistant}.get(method, run)) as url:
                saved.write_text(json.dumps(examine(url, self.test_rows(seed))))
        return json.loads(saved.read_text())

    def rounds(self, overrides: list[str]) -> None:
        service, test = self.folder / "service", self.test_rows(0)
        with serving(self.assistant, "--service", service) as url:
            for week in range(3):
                sent = collect(url, self.unseen[week * LOGGED :][:LOGGED], week)
                asyncio.run(send_feedback(url, sent))
                done = subprocess.run(
                    [*GOLF, "round", service, *SHARED, *overrides], check=True, stdout=subprocess.PIPE
                )
                verdict = json.loads(done.stdout)
                if verdict["promoted"]:
                    asyncio.run(wait_for_model(url, locate(verdict["model"]).name))
                print(json.dumps({**verdict, **examine(url, test)}), flush=True)


async def send_feedback(url: str, sent: list[dict]) -> None:
    async with AsyncOpenAI(base_url=url, api_key="none") as client:
        for one in sent:
            await client.post("/feedback", cast_to=object, body={"id": one["id"], **one["said"]})


async def wait_for_model(url: str, name: str) -> None:
    async with AsyncOpenAI(base_url=url, api_key="none") as client:
        for _ in range(120):
            if (await client.models.list()).data[0].id == name:
                return
            await asyncio.sleep(1)
    sys.exit(f"the server has not taken {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=("tune", "compare", "rounds"))
    parser.add_argument(
        "settings", nargs="*", help=f"METHOD[:key=value...] of {', '.join(METHODS)}; a round's overrides"
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds clinc150/")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--folder", type=lambda text: Path(text).absolute(), default="GOLF/logs")
    args = parser.parse_args()

    study = Study(args.data, args.folder)
    if args.study == "rounds":
        return study.rounds(args.settings)
    for setting in args.settings or ["base", "assistant", *METHODS]:
        count = args.seeds if setting.split(":")[0] in METHODS else 1
        results = [study.result(setting, seed) for seed in ([TUNING_SEED] if args.study == "tune" else range(count))]
        routed, general = ([result[key] for result in results] for key in ("routed", "general"))
        print(f"| {setting} | {interval(routed)} | {routed} | {interval(general)} |", flush=True)


if __name__ == "__main__":
    main()
