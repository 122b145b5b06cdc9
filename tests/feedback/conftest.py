import pytest

from golf.config.compose import compose_run
from golf.plan.plan import make_plan
from golf.sampling.local import load_model
from golf.tasks.task_set import TaskSet
from tests.tasks.chat.conftest import no_real_endpoint, server  # noqa: F401


@pytest.fixture
def plan(tiny_folder):
    def make(data, *overrides):
        model = f"actor_rollout_ref.model.path={tiny_folder}"
        run = compose_run(["task=feedback", "hardware=cpu", model, f"data.train_files={data}", *overrides])
        return make_plan(run, TaskSet(run.tasks, run.config.task, load_model))

    return make
