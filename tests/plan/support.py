from golf.config.compose import compose_run
from golf.plan.hardware_plan import check_hardware

M, A, R = (f"actor_rollout_ref.{name}" for name in ("model", "actor", "rollout"))
GIB = 2**30


def planned(*overrides):
    return check_hardware(compose_run(overrides))


def cards(count, gib):
    return f"trainer.n_gpus_per_node={count}", f"trainer.gpu_memory_gib={gib}"


def peaks(*overrides):
    """Each phase's GiB, whether or not the run fits."""
    return {phase.name: phase.total / GIB for phase in planned("trainer.check_memory=false", *overrides).phases}
