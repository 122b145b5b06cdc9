"""TRL's side of benchmarks/step.py. usage: step_trl.py MODEL DATA.jsonl FOLDER SETTINGS_AS_JSON"""

import json
import sys
import time
from pathlib import Path

import torch
from datasets import Dataset
from step_workload import compute_score, reward
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

_lengths: list[int] = []  # of this step's answers


class StepTimer(TrainerCallback):
    def __init__(self, path: Path):
        self.path = path

    def on_step_begin(self, *args: object, **kwargs: object) -> None:
        self.started = time.perf_counter()

    def on_step_end(self, *args: object, **kwargs: object) -> None:
        line = {"timing_s/step": time.perf_counter() - self.started, "golf/generated_tokens": sum(_lengths)}
        _lengths.clear()
        with self.path.open("a") as file:
            file.write(json.dumps(line | {"ended": time.time()}) + "\n")


def rewards(completion_ids: list[list[int]], **columns: list) -> list[float]:
    _lengths.extend(map(len, completion_ids))
    if "passes" in columns:
        rows = zip(columns["passes"], columns["number"], strict=True)
        return [reward(None, "", {"passes": count, "number": number})[0] for count, number in rows]
    answers = zip(columns["completions"], columns["reward_model"], strict=True)
    return [compute_score("step", answer[0]["content"], truth["ground_truth"]) for answer, truth in answers]


def main(model: str, data: str, folder: str, given: str) -> None:
    settings = json.loads(given)
    precision = settings.pop("precision")
    rows = [json.loads(line) for line in Path(data).read_text().splitlines()]
    config = GRPOConfig(
        output_dir=folder,
        model_init_kwargs={"dtype": torch.bfloat16 if precision == "bfloat16" else torch.float32},
        bf16=precision == "mixed",
        gradient_accumulation_steps=settings["generation_batch_size"] // settings["per_device_train_batch_size"],
        num_train_epochs=1,
        shuffle_dataset=False,
        save_strategy="no",
        report_to="none",
        **settings,
    )
    timer = StepTimer(Path(folder) / "metrics.jsonl")
    GRPOTrainer(model, rewards, config, Dataset.from_list(rows), callbacks=[timer]).train()


if __name__ == "__main__":
    main(*sys.argv[1:])
