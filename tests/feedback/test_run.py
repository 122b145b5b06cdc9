"""A whole run on a log, with no grader."""

import json
import re

from tests.report.browser import opened
from tests.support.runs import golf, read_lines, write_lines


def test_a_log_alone_teaches_with_lora_and_a_refiner_and_the_report_shows_before_and_after(
    tiny_folder, tmp_path, server
):
    server.reply = lambda prompt: "yes" if "yes or no" in prompt else "g c"
    rows = [
        {"prompt": f"say {a} {b}", "response": "a", "feedback": "No.", "rating": "down"}
        for a in "abcdefgh"
        for b in "abcde"
    ]
    golf(
        *("train", "task=feedback", "hardware=cpu", f"data.train_files={write_lines(tmp_path / 'log.jsonl', rows)}"),
        *(f"actor_rollout_ref.model.path={tiny_folder}", "actor_rollout_ref.model.lora_rank=8"),
        *(
            "actor_rollout_ref.actor.optim.lr=2e-2",
            "data.max_response_length=4",
            "method.general_share=0",
            "trainer.total_epochs=6",
        ),
        *("refiner.model=strong", "method.refiner_first=true", f"trainer.default_local_dir={tmp_path / 'run'}"),
        "actor_rollout_ref.rollout.val_kwargs.do_sample=false",
    )
    steps = read_lines(tmp_path / "run/metrics.jsonl")[1:]
    assert (
        sum(step["golf/refiner_calls"] for step in steps) == len(server.requests) == 2 * 36
    )  # a rewrite, and its check
    page = (tmp_path / "run/report.html").read_text()
    (run,) = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])["runs"]
    titles, *held_out = run["replies"]
    assert titles == ["Prompt", "Logged reply", "Feedback", "At step 0", "At step 24"]
    assert [(row[3].startswith("g c"), row[4]) for row in held_out] == [(False, "g c\n(score 1)")] * 4
    assert sum(step["golf/endpoint_calls"] for step in steps) == len(server.requests)
    with opened(tmp_path / "run") as page:
        disliked, written = page.texts(".row")
        assert "disliked by a user" in disliked and "accepted by the model that reads comments" in written
        assert not re.search("Rescued|All-fail|Reward|Entropy", page.all("body")[0].text)
