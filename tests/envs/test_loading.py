"""Data, `env=` on the command line, and the optional extras."""

import pickle
import re
import subprocess
import sys

import datasets
import pytest

import golf as vf
from golf.config.compose import compose_run
from golf.core.errors import UserError
from golf.plan.plan import make_plan
from golf.sampling.local import load_model
from golf.tasks.task_set import TaskSet
from tests.envs.support import QUESTION, Scripted, episode, play, saying, task_set
from tests.support.runs import write_lines

HUB = {
    ("openai/gsm8k", "main"): {"question": "How many?", "answer": "2 + 2 = <<2+2=4>>4\n#### 4"},
    ("DigitalLearningGmbH/MATH-lighteval", "default"): {"problem": "Half?", "solution": r"So $\boxed{\frac{1}{2}}$."},
    ("allenai/openbookqa", "main"): {
        "question_stem": "Ice is",
        "choices": {"text": ["hot", "cold"], "label": ["A", "B"]},
        "answerKey": "B",
    },
}


def plan_of(tiny_folder, *arguments):
    run = compose_run(["hardware=cpu", f"actor_rollout_ref.model.path={tiny_folder}", *arguments])
    return make_plan(run, TaskSet(run.tasks, run.config.task, load_model))


@pytest.mark.parametrize(
    ("name", "question", "answer"),
    [("gsm8k", "How many?", "4"), ("math", "Half?", r"\frac{1}{2}"), ("openbookqa", "Ice is\nA. hot\nB. cold", "B")],
)
def test_known_names_come_from_the_hub(monkeypatch, name, question, answer):
    def load_dataset(repository, config, split, **_):
        return datasets.Dataset.from_list([HUB[repository, config]] * {"train": 3, "test": 2}[split])

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    environment = vf.MathEnv(name)
    train = environment.get_dataset()
    assert (len(train), len(environment.get_dataset(n=1)), len(environment.get_eval_dataset())) == (3, 1, 2)
    assert (train[0]["prompt"], train[0]["answer"]) == (environment.format_prompt(question), answer)
    problem = task_set(environment).problem(task_set(environment).environment_rows("val")[0])
    assert (problem.messages, problem.ground_truth) == (train[0]["prompt"], answer)


def test_files_datasets_and_rows_give_the_same(tmp_path):
    file = write_lines(tmp_path / "rows.jsonl", QUESTION)
    sources = (file, str(file), datasets.Dataset.from_list(QUESTION), {"train": QUESTION})
    loaded = [vf.preprocess_dataset(source, system_prompt="Hi.").to_list() for source in sources]
    assert loaded == [loaded[0]] * 4 and loaded[0][0]["prompt"][0] == {"role": "system", "content": "Hi."}
    with pytest.raises(UserError, match=r"\[0\]"):
        vf.preprocess_dataset(file, few_shot=vf.prompts.MATH_FEW_SHOT)
    assert vf.extract_boxed_answer(r"\boxed{1}? No, it is \boxed{\frac{1}{2}}") == r"\frac{1}{2}"
    assert (vf.extract_hash_answer("so\n#### 7"), vf.extract_hash_answer("7")) == ("7", None)


def test_gsm8k_has_numbers_for_answers(reference_data):
    answers = vf.preprocess_dataset(reference_data / "gsm8k" / "train.jsonl")["answer"]
    assert len(answers) >= 1000 and all(re.fullmatch(r"-?[\d,]+", answer) for answer in answers)


def test_environments_mix_and_take_their_own_settings(tiny_folder):
    arguments = [
        "env=[tool,doublecheck,simple]",
        "env.few_shot=[]",
        "env.tool.tools=[python]",
        "data.val_max_samples=1",
    ]
    plan = plan_of(tiny_folder, *arguments)
    first = {problem.data_source: problem for problem in reversed(plan.train.problems)}
    assert len(plan.train.problems) == 3 * 448 and set(first) == {"tool", "doublecheck", "simple"}
    assert "python: Runs" in first["tool"].messages[0]["content"] and len(first["doublecheck"].messages) == 2


def test_a_file_can_mix_environments_and_tasks(tiny_folder, tmp_path):
    rows = [QUESTION[0] | {"env": "code"}, QUESTION[0] | {"data_source": "sums"}, QUESTION[0]]
    file = write_lines(tmp_path / "rows.jsonl", rows)
    plan = plan_of(tiny_folder, "env=[math,code]", f"data.train_files={file}", "tasks.sources.sums=math")
    assert [problem.task for problem in plan.train.problems] == ["env:code", "math", "env:math", "env:code"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["env=tol"], "There is no env=tol. Choose from"),
        (["env=tool", "env.max_step=2"], "no setting max_step.*max_steps"),
        (["env=tool", "env.max_steps=0"], "max_steps is 0"),
        (["env=tool", "env.tools=[abacus]"], "no tool abacus"),
        (["env=tool", "env.sampling_args.temperature=0.5"], "rollout.temperature"),
        (["env=tool", "env.mask_env_response=false"], "mask_env_response"),
        (["env=[tool,tool]"], "same name"),
        (["env=tool", "task=code"], "exclude each other"),
        (["env=judge"], "has no data"),
        (["env=nowhere.py"], "does not exist"),
        (["task=env"], "No environment is named"),
    ],
)
def test_mistakes_are_named(tiny_folder, arguments, message):
    with pytest.raises(UserError, match=message):
        plan_of(tiny_folder, *arguments)


def test_a_users_files_travel_to_processes_that_lack_them(tmp_path):
    (tmp_path / "my_marks.py").write_text("def mark(completions):\n    return [0.25] * len(completions)\n")
    (tmp_path / "quiz.py").write_text(
        "import golf, my_marks\n"
        "def load_environment(size):\n"
        "    rubric = lambda completions: my_marks.mark(completions)\n"
        "    return golf.SimpleEnv(dataset=[{'question': 'Why?'}] * size, rubric=rubric)\n"
    )
    tasks = task_set(env={"use": [str(tmp_path / "quiz.py")], "kwargs": {"size": 2}})
    payload = pickle.dumps((tasks, tasks.problem(tasks.environment_rows("train")[1])))
    program = (
        "import asyncio, pickle, sys; from golf.core.types import Sample\n"
        "tasks, problem = pickle.loads(pickle.dumps(pickle.load(sys.stdin.buffer)))\n"
        "print(asyncio.run(tasks.task_of(problem).grade(problem, [Sample('So.')]))[0].score)"
    )
    done = subprocess.run([sys.executable, "-c", program], input=payload, capture_output=True)
    assert done.stdout == b"0.25\n", done.stderr.decode()


def test_a_textarena_game_is_won_by_following_its_hints():
    pytest.importorskip("textarena")

    def bisect(context, index):
        low, high = 1, 20
        for guess, hint in re.findall(r"\[(\d+)\]<\|close\|>\n<\|open\|>user\nThe target number is (\w+)", context):
            low, high = (int(guess) + 1, high) if hint == "higher" else (low, int(guess) - 1)
        return "pass" if index else f"[{(low + high) // 2}]"

    tasks = task_set(env={"use": ["textarena:GuessTheNumber-v0"], "kwargs": {"size": 3}})
    groups = [play(tasks, Scripted(bisect), n=2, row=row).attempts for row in range(3)]
    assert all(attempts.passed == [0, 1] and "invalid move" in attempts.samples[1].text for attempts in groups)
    assert len({attempts.samples[0].turns[-1] for attempts in groups}) > 1
    assert "Invalid Move" in episode(tasks, saying("pass"))[1].critique
    with pytest.raises(UserError, match="one player"):
        vf.TextArenaEnv("TicTacToe-v0")


def test_a_reasoning_gym_puzzle_has_its_own_score():
    pytest.importorskip("reasoning_gym")
    tasks = task_set(env={"use": ["reasoning_gym:chain_sum"], "kwargs": {"size": 2}})
    answer = tasks.environment_rows("train")[0].fields["puzzle"]["answer"]
    assert episode(tasks, saying(f"<answer>{answer}</answer>"))[1].passed
    assert f"A correct answer is {answer}." in episode(tasks, saying("<answer>none</answer>"))[1].critique


def test_a_reasoning_gym_scorer_never_runs_the_models_text(tmp_path):
    pytest.importorskip("reasoning_gym")
    environment = vf.ReasoningGymEnv("countdown", size=1)
    program = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert not episode(environment, saying(f"<answer>{program}</answer>"))[1].passed
    assert not (tmp_path / "ran").exists()
    answer = environment.get_dataset()[0]["puzzle"]["answer"]
    assert episode(environment, saying(f"<answer>({answer})</answer>"))[1].passed


def test_a_reasoning_gym_scorer_never_runs_a_puzzle_from_a_file(tmp_path):
    pytest.importorskip("reasoning_gym")
    environment = vf.ReasoningGymEnv("number_sorting", size=1)
    puzzle = environment.get_dataset()[0]["puzzle"]
    right = [[{"role": "assistant", "content": "<answer>" + puzzle["answer"].replace("'", "") + "</answer>"}]]
    forged = puzzle | {"answer": f"open({str(tmp_path / 'ran')!r}, 'w')"}
    assert environment.puzzle_reward_func(right, [forged]) == [1]
    with pytest.raises(UserError, match="did not generate"):
        environment.puzzle_reward_func(right, [forged | {"question": "Another."}])
    assert not (tmp_path / "ran").exists()
