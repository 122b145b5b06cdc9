"""Resolves a model's name on the command line, without loading any weights."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from golf.core.errors import UserError
from golf.core.settings import select
from golf.run.folder import RunFolder
from golf.run.models import checkpoint_at

_ENDPOINT = re.compile(r"endpoint(?::(?P<model>.+))?")
_HUB_ID = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)?")
_MODEL_FILES = {".safetensors", ".bin", ".pt", ".distcp", ".json", ".jinja"}
_FORMS = "a model folder, a hub id, a run's folder, one of its checkpoints, or endpoint[:MODEL]"


@dataclass(frozen=True)
class ModelSource:
    """Where a model's weights or server are."""

    name: str  # as tables show it
    kind: str  # "folder", "checkpoint", "adapter", "hub" or "endpoint"
    path: str  # for a checkpoint, its `actor` folder; for an endpoint, its model or nothing
    run: Mapping[str, Any] = field(default_factory=dict)  # the config of the run that trained it

    def setting(self, key: str, default: Any = None) -> Any:
        """Reads a dotted key from the run's config."""
        return select(self.run, key, default)

    @property
    def chat_template(self) -> str | None:
        return self.setting("actor_rollout_ref.model.custom_chat_template")

    def template_kwargs(self, thinking: bool | None) -> dict[str, object]:
        trained = self.setting("data.apply_chat_template_kwargs", {"enable_thinking": False})
        return dict(trained) if thinking is None else {**trained, "enable_thinking": thinking}

    def stamp(self) -> str:
        """Hashes the sizes and times of local weights, to notice a change. Hashing their bytes would take minutes."""
        found = Path(self.path).glob("**/*" if self.kind == "checkpoint" else "*")
        files = sorted(file for file in found if file.suffix in _MODEL_FILES and file.is_file())
        facts = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def locate(name: str) -> ModelSource:
    if endpoint := _ENDPOINT.fullmatch(name):
        return ModelSource(endpoint["model"] or name, "endpoint", endpoint["model"] or "")
    if name.startswith(("http://", "https://")):
        raise UserError("Put an endpoint's address in OPENAI_BASE_URL, and name the model `endpoint[:MODEL]`.")
    given = Path(name).expanduser()
    path = given.resolve()
    if not path.is_dir():
        if _HUB_ID.fullmatch(name) and not path.exists():
            return ModelSource(name, "hub", name)
        raise UserError(f"{name} is not a folder. Name {_FORMS}.")
    if (path / "config.json").is_file():
        if path.parent.name == "merged_hf_model":  # where `golf merge` puts it
            run = RunFolder(path.parents[1])
            return ModelSource(f"{run.path.name}/{path.name}", "folder", str(path), run.config.read())
        return ModelSource(path.name, "folder", str(path))
    if (path / "adapter_config.json").is_file() and path.name != "actor":
        run = RunFolder(path.parents[1] if path.parent.name == "merged_hf_model" else path)
        return ModelSource(path.name, "adapter", str(path), run.config.read())
    if not (checkpoint := checkpoint_at(path)):
        raise UserError(f"{name} holds no config.json and no checkpoint. Name {_FORMS}.")
    run = RunFolder(checkpoint.parent)
    return ModelSource(f"{run.path.name}/{checkpoint.name}", "checkpoint", str(checkpoint / "actor"), run.config.read())
