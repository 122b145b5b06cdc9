"""A run's folder: its config, metrics, recorded groups and checkpoints. docs/start.md describes the format."""

import fcntl
import json
import logging
import math
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from golf.core import durable
from golf.core.errors import UserError
from golf.core.privacy import umask
from golf.run.manifest import FORMAT_VERSION, Identity, Manifest
from golf.run.stored_config import StoredConfig

_POINTER = "latest_checkpointed_iteration.txt"  # verl's name, so that its tools find our checkpoints
_ONLY_LEARNING = ("actor_rollout_ref.actor.", "algorithm.", "method.", "refiner.")  # these leave a score's meaning
logger = logging.getLogger(__name__)


class RunFolder:
    def __init__(self, path: str | Path):
        self.path = Path(path).expanduser()
        self.log = self.path / "train.log"
        self.best = self.path / "best"
        self.merged = self.path / "merged_hf_model"
        self.replies = self.path / "replies"
        self.manifest = Manifest(self.path / "run.json")
        self.config = StoredConfig(self.path, self.manifest)
        self._metrics = self.path / "metrics.jsonl"
        self._groups = self.path / "groups"

    def checkpoint(self, step: int) -> Path:
        return self.path / f"global_step_{step}"

    def saved_steps(self) -> list[int]:
        """A folder beyond the pointer belongs to a save that did not finish."""
        names = (re.fullmatch(r"global_step_(\d+)", path.name) for path in self.path.glob("global_step_*"))
        steps = sorted(int(name[1]) for name in names if name)
        try:
            newest = int((self.path / _POINTER).read_bytes())
        except (FileNotFoundError, ValueError):  # plain verl's folder, or a pointer that was lost
            return steps
        return [step for step in steps if step <= newest]

    def last_whole_step(self) -> int:
        """The newest checkpoint that is as it was written, or 0."""
        for step in reversed(self.saved_steps()):
            if not (damage := durable.damage(self.checkpoint(step))):
                return step
            logger.warning("%s is damaged and will not be used: %s", self.checkpoint(step), damage)
        return 0

    def find_checkpoint(self, name: str) -> Path:
        """`name` is a step, `latest` or `best`."""
        steps = self.saved_steps()
        found = {str(step): self.checkpoint(step) for step in steps}
        if (best := self._whole_best()).is_dir():
            found["best"] = best
        if not found:
            raise UserError(f"{self.path} holds no checkpoint. Name the folder that holds global_step_N.")
        name = name.removeprefix("global_step_")
        if name == "latest":
            name = str(steps[-1]) if steps else "best"
        if name not in found:
            raise UserError(f"{self.path} has no checkpoint {name}. It has {', '.join(found)}.")
        return found[name]

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = (self.path / ".lock").open("w")
        except OSError as error:
            raise UserError(f"cannot write to {self.path}: {error.strerror}. Set trainer.default_local_dir.") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"another run is using {self.path}. Set another trainer.experiment_name.") from None
            except OSError as error:  # Lustre, unless it is mounted with `flock`
                logger.warning("%s cannot be locked (%s). Start no other run in it.", self.path, error.strerror)
            yield

    def check_same_run(self, identity: Identity, accept_changes: bool = False) -> None:
        if self.manifest.read().get("format_version", 0) > FORMAT_VERSION:
            raise UserError(f"{self.path} was written by a newer GOLF. Upgrade to resume it.")
        if not (changes := "; ".join(self.manifest.differences(identity).values())):
            return
        if not accept_changes:
            raise UserError(
                f"{self.path} holds another run: {changes}.\nFor a new run, set another trainer.experiment_name, or "
                "trainer.resume_mode=disable to set this one aside. To go on from its weights with these changes, "
                "set trainer.accept_changes=true."
            )
        logger.warning("going on although %s", changes)

    def start(self, step: int, identity: Identity, resume_mode: str = "auto") -> None:
        """Makes the folder end at `step`. What lay beyond is moved into a `replaced-*` folder, never deleted."""
        self.clear_unfinished()
        durable.replace_text(self.path / _POINTER, str(step))  # first, so that a crash below changes no later start
        changes = self.manifest.differences(identity)
        records = [*self.path.glob("global_step_*"), *self._groups.glob("step_*.jsonl")]
        records += [*self.replies.glob("after_*.jsonl"), *self.merged.glob("global_step_*")] if step else []
        beyond = [path for path in records if _step_of(path) > step]
        if not step:
            beyond += [self.best, self.merged, self.replies, self.path / "tensorboard", self.path / "report.html"]
            beyond += [self.path / "refiner"] * bool(changes or resume_mode == "disable")  # or its calls still count
        # After a crash a best model from beyond `step` stays, because the one that it replaced is gone.
        elif (resume_mode != "auto" and self.best_record()["step"] > step) or not all(
            key.startswith(_ONLY_LEARNING) for key in changes
        ):
            beyond += [self.best, self.merged / "best"]
        lines = self._metric_lines()
        kept = [line for line in lines if step and _step_of_line(line) <= step]
        is_foreign = self.manifest.path.exists() and not self.manifest.read()
        if (beyond := list(filter(Path.exists, beyond))) or kept != lines or is_foreign:
            self._set_aside(beyond, step)
        durable.replace_text(self._metrics, b"".join(kept).decode())
        self.config.keep_a_users_file()
        earlier = self.manifest.read().get("identity", {}) if step else {}
        self.manifest.update(identity=earlier | dict(identity.facts), user_keys=sorted(identity.user_keys))
        self._restrict()

    def _set_aside(self, paths: Iterable[Path], step: int) -> None:
        aside = Path(tempfile.mkdtemp(prefix="replaced-", dir=self.path))
        for path in filter(Path.exists, (self._metrics, self.config.path, self.manifest.path)):
            shutil.copy(path, aside)
        for path in paths:
            path.rename(aside / f"{'merged_' * (path.parent == self.merged)}{path.name}")
        logger.info("what this folder held beyond step %d is now in %s", step, aside)

    def _restrict(self) -> None:
        """Applies the umask, which follows the data, to what an earlier start wrote here."""
        ours = [self.log, self.best, self.merged, self.replies, self._groups, self.path / "refiner"]
        for path in filter(Path.exists, [*ours, *map(self.checkpoint, self.saved_steps())]):
            if (mode := path.stat().st_mode) & umask() & 0o077:
                with suppress(PermissionError):  # a colleague's file in a shared run
                    path.chmod(mode & ~umask())

    def clear_unfinished(self) -> None:
        """Completes or removes whatever a killed run was writing or deleting."""
        if (best := self._whole_best()) != self.best:
            durable.rename(best, self.best)
        for path in (*self.path.glob("global_step_*.partial"), self.path / "best.partial", self.path / "best.previous"):
            shutil.rmtree(path, ignore_errors=True)
        for path in (*self._groups.glob("*.partial"), *self.replies.glob("*.partial")):
            path.unlink()

    def read_metrics(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._metric_lines() if _step_of_line(line) < math.inf]

    def rollouts_until(self, step: int) -> float:
        return sum(line.get("golf/rollouts", 0) for line in self.read_metrics() if line["step"] <= step)

    def _metric_lines(self) -> list[bytes]:
        return self._metrics.read_bytes().splitlines(keepends=True) if self._metrics.exists() else []

    def add_metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        finite = {key: value if math.isfinite(value) else None for key, value in metrics.items()}  # JSON has no NaN
        with self._metrics.open("a") as file:
            file.write(json.dumps({"step": step, **finite}) + "\n")
        durable.flush(self._metrics)

    def add_groups(self, step: int, records: Iterable[Mapping[str, Any]]) -> None:
        _write_records(self._groups / f"step_{step}.jsonl", step, records)

    def add_replies(self, step: int, records: Iterable[Mapping[str, Any]]) -> None:
        _write_records(self.replies / f"after_{step}.jsonl", step, records)

    @contextmanager
    def new_checkpoint(self, step: int, keep: int | None) -> Iterator[Path]:
        """Yields a folder to save into, which then becomes the newest checkpoint."""
        with self._saving(self.checkpoint(step)) as partial:
            yield partial
        durable.rename(partial, self.checkpoint(step))
        self.commit_checkpoint(step, keep)

    def commit_checkpoint(self, step: int, keep: int | None) -> None:
        """Older checkpoints go only once the new one is on the disk and has been read back."""
        if not durable.is_sealed(self.checkpoint(step)):
            durable.seal(self.checkpoint(step))
        durable.replace_text(self.path / _POINTER, str(step))
        self.keep_only(keep, step)

    def keep_only(self, keep: int | None, whole_step: int) -> None:
        """Counts back from a checkpoint that is known to be whole. One of verl's stays, and one with a user's files."""
        if keep and keep > 0:
            for old in [step for step in self.saved_steps() if step <= whole_step][:-keep]:
                if durable.holds_only_what_was_sealed(self.checkpoint(old)):
                    durable.remove(self.checkpoint(old))

    def best_record(self) -> dict[str, float]:
        try:
            return json.loads((self.best / "best.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return {"step": 0, "score": -math.inf}

    @contextmanager
    def new_best(self, step: int, score: float) -> Iterator[Path]:
        """Yields a folder to save into, which then takes the place of `best`."""
        with self._saving(self.best) as partial:
            yield partial
            (partial / "best.json").write_text(json.dumps({"step": step, "score": score}))
        if self.best.exists():
            self.best.rename(self.path / "best.previous")
        self.clear_unfinished()

    def warn_if_best_is_worse(self) -> None:
        before = next((line.get("golf/val_reward") for line in self.read_metrics() if not line["step"]), None)
        if before is not None and -math.inf < (best := self.best_record()["score"]) < before:
            logger.warning(
                "best/ is worse than the model before training: it validated at %.3f, and that at %.3f", best, before
            )

    @contextmanager
    def _saving(self, target: Path) -> Iterator[Path]:
        self.clear_unfinished()
        partial = target.with_name(f"{target.name}.partial")
        try:
            with durable.naming_a_full_disk(self.path):
                partial.mkdir()  # under our umask, which a cluster's workers lack
                yield partial
                durable.seal(partial)
        except Exception:
            shutil.rmtree(partial, ignore_errors=True)
            raise

    def _whole_best(self) -> Path:
        """No rename replaces a folder, so for a moment the best model is only under its temporary name."""
        partial = self.path / "best.partial"
        return partial if not self.best.exists() and durable.is_sealed(partial) else self.best


def _write_records(path: Path, step: int, records: Iterable[Mapping[str, Any]]) -> None:
    path.parent.mkdir(exist_ok=True)
    lines = "".join(json.dumps({"format_version": FORMAT_VERSION, "step": step, **one}) + "\n" for one in records)
    durable.replace_text(path, lines)


def _step_of(path: Path) -> int:
    number = path.stem.rpartition("_")[2]
    return int(number) if number.isdigit() else 0


def _step_of_line(line: bytes) -> float:
    """A line that is cut off or damaged counts as beyond every step."""
    try:
        return int(json.loads(line.decode())["step"]) if line.endswith(b"\n") else math.inf
    except (ValueError, LookupError, TypeError):
        return math.inf
