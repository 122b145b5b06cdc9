from golf.config.compose import compose_run
from golf.plan.plan import make_plan
from golf.tasks.task_set import TaskSet


def plan_of(*arguments):
    run = compose_run(["method=sft", *arguments])
    return make_plan(run, TaskSet(run.tasks, "bleu", None))


def rows_of(plan, problems=None):
    limit, algorithm = plan.run.config.data.max_response_length, plan.run.algorithm
    return [
        row
        for one in problems or plan.train.problems
        for row in algorithm.rows_of(one.ground_truth, plan.chat, limit)[0]
    ]
