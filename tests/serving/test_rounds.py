"""Rounds against a running server, and the verdict that decides them."""

import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from golf.core.types import LoggedReply, Tone
from golf.serving.verdict import Showing, judge
from tests.method.test_presets import problem
from tests.support.runs import golf, read_lines, write_lines

PROMPTS = [f"say {one} {other}" for one in "abcdefgh" for other in "abcdefgh"]
SETTINGS = ("hardware=cpu", "data.max_response_length=4", "method.general_share=0")


def test_only_a_better_model_is_promoted_no_request_is_dropped_and_one_command_goes_back(serve, tiny_folder, tmp_path):
    served = serve(tiny_folder, "--service", service := tmp_path / "service", "--max-tokens=4", "--temperature=0")
    first = served.ask()
    for prompt in PROMPTS:
        served.post("feedback", json={"id": served.ask(prompt).id, "correction": "g c"}).raise_for_status()

    def reply_of_another_model_than(name):
        for _ in range(2000):
            if (reply := served.ask()).model != name:
                return reply
            time.sleep(0.1)

    with ThreadPoolExecutor() as pool:
        changed = pool.submit(reply_of_another_model_than, first.model)
        done = golf("round", service, *SETTINGS, "actor_rollout_ref.actor.optim.lr=1e-2", "trainer.total_epochs=3")
    verdict, held_out = json.loads(done.stdout), read_lines(service / "held_out.jsonl")
    assert (verdict["verdict"], verdict["promoted"], verdict["held_out"]) == ("better", True, 12)
    assert 0 < verdict["interval"][0] < verdict["after"] - verdict["before"] < verdict["interval"][1]
    assert changed.result().choices[0].message.content == "g c" != first.choices[0].message.content

    export = [{"prompt": f"secret is {prompt}", "response": "h h", "rating": "up"} for prompt in PROMPTS]
    wrecking = ("actor_rollout_ref.actor.optim.lr=1", "trainer.max_step_kl=null", "tasks.feedback.held_out=12")
    done = golf("round", service, *SETTINGS, *wrecking, "--log", write_lines(tmp_path / "export.jsonl", export))
    assert "round 2: worse, so it is not put in service" in done.stderr
    assert served.ask().model == changed.result().model
    trained = [row["prompt"] for row in read_lines(service / "round_2/train.jsonl")]
    assert (len(trained), read_lines(service / "held_out.jsonl")) == (2 * 64 - 12, held_out)
    assert not any(row["prompt"] in trained for row in held_out)

    assert golf("rollback", service).stdout.strip() == str(tiny_folder)
    assert reply_of_another_model_than(changed.result().model).choices == first.choices
    assert "none to go back to" in golf("rollback", service, status=2).stderr


@pytest.mark.parametrize(
    ("on_liked", "on_disliked", "forgotten", "verdict"),
    [
        (0.3, 0.3, 0, "better"),
        (0.3, 0.3, 5, "worse"),
        (-0.05, 0.6, 0, "no different"),  # it may say anything but the disliked replies
        (0.0, 0.0, 1, "no different"),
        (-0.4, 0.0, 0, "worse"),
    ],
)
def test_the_verdict(on_liked, on_disliked, forgotten, verdict):
    tones = [Tone.PRAISE, Tone.COMPLAINT] * 30
    problems = [replace(problem(), task="feedback", logged=LoggedReply("a", "", tone)) for tone in tones]
    old = Showing([0.0] * 60, {f"q{number}": True for number in range(32)})
    new = Showing([on_liked, on_disliked] * 30, {name: at >= forgotten for at, name in enumerate(old.general)})
    found = judge(problems, old, new)
    assert (found["verdict"], found["forgotten"]) == (verdict, [*itertools.islice(old.general, forgotten)])
