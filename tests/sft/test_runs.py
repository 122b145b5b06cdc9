"""Real runs of `golf sft`, held against plain Transformers."""

from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM

from golf.cli import main
from tests.report.browser import opened
from tests.sft.support import plan_of, rows_of
from tests.support.runs import golf, read_lines, write_lines


def mean_loss(network, rows):
    total = 0
    for row in rows:
        labels = torch.tensor([[-100] * len(row.prompt) + list(row.tokens)])
        total += network(torch.tensor([[*row.prompt, *row.tokens]]), labels=labels).loss * len(row.tokens)
    return total / sum(len(row.tokens) for row in rows)


@pytest.fixture(scope="module")
def finished(arguments, tmp_path_factory):
    """Two ranks, two epochs of three steps, and three validation rows, which two ranks cannot share evenly."""
    folder = tmp_path_factory.mktemp("run")
    held_out = write_lines(folder / "val.jsonl", [{"prompt": "say g", "references": ["g is secret", "g", "g g"]}])
    settings = [*arguments, f"data.val_files={held_out}", "data.train_batch_size=4", "trainer.n_gpus_per_node=2"]
    settings += ["optim.lr=1e-3", "trainer.total_epochs=2", "trainer.save_freq=3", "trainer.test_freq=4", "seed=3"]
    settings += ["data.max_length=16"]  # so that a rank needs several micro-batches
    return settings, folder / "run", golf("sft", *settings, f"trainer.default_local_dir={folder / 'run'}")


def test_the_run_equals_plain_training_on_the_answers(finished, model):
    settings, folder, done = finished
    plan = plan_of(*settings)
    network = AutoModelForCausalLM.from_pretrained(model, pad_token_id=0)  # verl takes it from the tokenizer
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-3, weight_decay=0)
    metrics = read_lines(folder / "metrics.jsonl")

    for line in metrics[1:]:
        loss = mean_loss(network, rows_of(plan, plan.batch(line["step"])))
        optimizer.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        assert (line["train/loss"], line["train/grad_norm"]) == pytest.approx((loss.item(), norm.item()), rel=1e-3)

    assert [line["step"] for line in metrics if "val/loss" in line] == [0, 4, 6]
    exported = AutoModelForCausalLM.from_pretrained(done.stdout.strip())
    for trained in (network, exported):
        assert metrics[-1]["val/loss"] == pytest.approx(
            mean_loss(trained, rows_of(plan, plan.validation.problems)).item(), rel=1e-3
        )
    assert "step 6/6" in done.stderr and (folder / "report.html").exists()


def test_the_result_can_start_golf_train(finished, arguments, capsys):
    exported = Path(finished[2].stdout.strip())
    assert main(["train", "task=bleu", *arguments, f"actor_rollout_ref.model.path={exported}", "--dry-run"]) == 0
    assert "tiny-sft" in capsys.readouterr().out


def test_a_finished_run_is_only_written_again_and_another_run_is_refused(finished, capsys):
    settings, folder, done = finished
    assert main(["sft", *settings, f"trainer.default_local_dir={folder}"]) == 0
    assert capsys.readouterr().out == done.stdout
    assert main(["sft", *settings, f"trainer.default_local_dir={folder}", "data.train_batch_size=2"]) == 2
    assert "data.train_batch_size was 4, is 2" in capsys.readouterr().err


def test_a_lora_run_writes_a_model_with_the_adapter_merged(arguments, tmp_path):
    settings = [*arguments, "data.train_batch_size=12", "optim.lr=1e-2", "model.lora_rank=4", "trainer.save_freq=-1"]
    done = golf("sft", *settings, "trainer.total_training_steps=3", f"trainer.default_local_dir={tmp_path}")
    exported = AutoModelForCausalLM.from_pretrained(done.stdout.strip())
    losses = [line["train/loss"] for line in read_lines(tmp_path / "metrics.jsonl")]
    assert mean_loss(exported, rows_of(plan_of(*settings))) < losses[2] < losses[0]


def test_golf_merge_reads_the_checkpoints(finished, tmp_path):
    assert main(["merge", str(finished[1]), "3", f"--output-dir={tmp_path}"]) == 0
    assert AutoModelForCausalLM.from_pretrained(tmp_path / "global_step_3").dtype == torch.float32


def test_the_report_shows_demonstrations_and_no_verdicts(finished):
    with opened(finished[1]) as page:
        assert page.texts("#summaries dd")[0].startswith("validation loss")
        assert "accepted by the data" in page.texts(".row")[0]
        assert "passed" not in page.all("body")[0].text
