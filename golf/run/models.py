"""From a run's checkpoints to model folders, for `golf merge` and for wherever a run is named as a model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from golf.core import ownership
from golf.core.errors import UserError
from golf.run import fingerprints
from golf.run.folder import RunFolder


def merge_run(
    run: Path, steps: Sequence[str], output_dir: Path | None, dtype: str | None, adapter: bool = False
) -> Iterator[Path]:
    """Yields each written folder. `run` is a run's folder, or one checkpoint in it."""
    if steps:
        checkpoints = [RunFolder(run.expanduser().absolute()).find_checkpoint(step) for step in steps]
    else:
        checkpoints = [checkpoint_at(run) or RunFolder(run).find_checkpoint("latest")]
    folder = RunFolder(checkpoints[0].parent)
    dtype = dtype or _dtype_of(folder)
    for checkpoint in checkpoints:
        target = (output_dir or folder.merged).expanduser().absolute() / (checkpoint.name + "_adapter" * adapter)
        if checkpoint == folder.best:
            folder.warn_if_best_is_worse()
        if ownership.is_in_the_way(target, checkpoint):
            if output_dir:
                raise UserError(f"{target} holds files that are no merge of {checkpoint}. Name another --output-dir.")
            ownership.set_aside(target, "holds files that this GOLF did not merge")

        from golf.run import merging  # with torch, so only once the names are known to be right

        with ownership.new_folder(target, checkpoint, weights=_weights(checkpoint)) as partial:
            (merging.write_adapter if adapter else merging.write_model)(checkpoint / "actor", partial, dtype)
        yield target


def export_model(run: Path, name: str) -> Path:
    """Merges a run's latest checkpoint into its folder `name`."""
    from golf.run import merging

    folder, target = RunFolder(run), run / name
    if ownership.is_in_the_way(target, run):
        ownership.set_aside(target, "holds files that this GOLF did not merge")
    with ownership.new_folder(target, run) as partial:
        merging.write_model(folder.find_checkpoint("latest") / "actor", partial, _dtype_of(folder))
    return target


def _dtype_of(run: RunFolder) -> str:
    """bfloat16 would round away most of what a short run on a CPU has changed."""
    return "float32" if run.config.read().get("hardware") == "cpu" else "bfloat16"


def checkpoint_at(name: str | Path) -> Path | None:
    """Returns the checkpoint that a path names, or a run's latest. None for a model's folder, or anything else."""
    path = Path(name).expanduser().absolute()
    path = path.parent if path.name == "actor" else path
    if not path.is_dir() or (path / "config.json").exists():
        return None
    if (path / "actor").is_dir():
        return path
    run = RunFolder(path)
    return run.find_checkpoint("latest") if run.manifest.path.exists() or run.saved_steps() else None


def model_folder(name: str) -> str:
    """Returns a model's name as Transformers takes it. A run or a checkpoint is merged first, unless it has been."""
    if not (checkpoint := checkpoint_at(name)):
        return name
    merged = RunFolder(checkpoint.parent).merged / checkpoint.name
    if (ownership.receipt(merged, checkpoint) or {}).get("weights") != _weights(checkpoint):
        (merged,) = merge_run(checkpoint, (), None, None)
    return str(merged)


def _weights(checkpoint: Path) -> str:
    """`best` keeps its name when it changes."""
    files = sorted(file for file in (checkpoint / "actor").rglob("*") if file.is_file())
    return fingerprints.of_values((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
