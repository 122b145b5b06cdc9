"""Shows how time and memory grow with the rows of a data file, and with a step's prompts, group size and length.

The real trainer runs a two-layer model here, so that the model's own work does not hide the driver's.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from measuring import run_measured

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.support import tiny

USUAL = {"prompts": 32, "n": 8, "length": 48}


def write_rows(path: Path, count: int) -> Path:
    with path.open("w") as file:
        for number in range(count):
            question = f"A crate holds {number} boxes, and each box holds 7 pens. How many pens are in the crate?"
            file.write(json.dumps({"question": question, "answer": str(7 * number)}) + "\n")
    return path


def endless_model(folder: Path) -> Path:
    """One that never ends its turn, so that every answer is as long as the limit."""
    model = tiny.tiny_model(tie_word_embeddings=False)
    with torch.no_grad():
        model.get_input_embeddings().weight[:, 0] = 100
        model.get_output_embeddings().weight[:, 0] = 0
        model.get_output_embeddings().weight[model.config.eos_token_id, 0] = -100
    return tiny.save(model, folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train = [sys.executable, "-m", "golf", "train", "hardware=cpu"]
        for rows in (10_000, 100_000):
            data = write_rows(folder / "data.jsonl", rows)
            seconds, peak = run_measured([*train, f"data.train_files={data}", "--dry-run"], folder / "log", 0.1)
            print(json.dumps({"rows": rows, "seconds": round(seconds, 1), "peak_gib": round(peak, 2)}), flush=True)

        model = endless_model(folder / "model")
        reward = "def reward(prompt, response, row):\n    return float(response[0] in 'abcd'), 'say a'\n"
        (folder / "reward.py").write_text(reward)
        for number, size in enumerate([USUAL, *(USUAL | {key: 10 * value} for key, value in USUAL.items())]):
            run = folder / f"run{number}"
            overrides = [
                f"task={folder}/reward.py:reward",
                f"data.train_files={write_rows(folder / 'data.jsonl', size['prompts'])}",
                f"data.train_batch_size={size['prompts']}",
                f"actor_rollout_ref.rollout.n={size['n']}",
                f"data.max_response_length={size['length']}",
                "data.max_prompt_length=256",
                f"actor_rollout_ref.model.path={model}",
                "trainer.save_freq=-1",
                f"trainer.default_local_dir={run}",
            ]
            _, peak = run_measured([*train, *overrides], folder / "log")
            step = json.loads((run / "metrics.jsonl").read_text()) | {"peak_gib": peak}
            keys = ("golf/generated_tokens", "timing_s/step", "timing_s/gen", "perf/driver_cpu_s", "peak_gib")
            print(json.dumps(size | {key: round(step[key], 2) for key in keys}), flush=True)


if __name__ == "__main__":
    main()
