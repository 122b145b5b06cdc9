"""The resolved config in a run's folder."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from golf.core import durable
from golf.core.errors import UserError
from golf.core.privacy import keep_as_private_as, without_secrets
from golf.core.settings import names_a_path, read_yaml
from golf.run.manifest import Manifest
from golf.run.upgrades import upgraded

_PATHS = ("data.train_files", "data.val_files", "tasks.custom.function", "tasks.env.use", "tasks.env.kwargs.dataset")


class StoredConfig:
    def __init__(self, folder: Path, manifest: Manifest):
        self._usual, self._beside_a_users, self._manifest = (
            folder / "config.yaml",
            folder / "config.golf.yaml",
            manifest,
        )

    @property
    def path(self) -> Path:
        return self._beside_a_users if self._beside_a_users.exists() else self._usual

    def read(self) -> dict[str, Any]:
        """Empty for a folder that plain verl wrote."""
        if not self.path.exists():
            return {}
        keep_as_private_as(self.path)
        if not isinstance(values := read_yaml(self.path), dict):
            raise UserError(f"{self.path} must hold settings as `key: value`.")
        # Earlier releases kept paths as they were typed, most often from a folder above the run's.
        return _with_whole_paths(upgraded(values), [Path.cwd(), *self.path.absolute().parents])

    def keep_a_users_file(self) -> None:
        """Call it as a run starts. If `config.yaml` is not as we wrote it, ours goes beside it."""
        if self.path == self._usual and self._usual.exists():
            manifest, found = self._manifest.read(), _digest(self._usual.read_bytes())
            if not manifest or found not in manifest.get("configs", [found]):
                self._beside_a_users.touch()

    def write(self, config: Mapping[str, Any]) -> None:
        text = yaml.safe_dump(without_secrets(_with_whole_paths(config, [Path.cwd()])), sort_keys=False)
        # The last one too, in case of a crash between the two writes.
        self._manifest.update(configs=[*self._manifest.read().get("configs", [])[-1:], _digest(text.encode())])
        durable.replace_text(self.path, text)


def _with_whole_paths(values: Any, starts: list[Path], key: str = "") -> Any:
    if isinstance(values, Mapping):
        return {name: _with_whole_paths(item, starts, f"{key}.{name}".lstrip(".")) for name, item in values.items()}
    if key in _PATHS and isinstance(values, list):
        return [_with_whole_paths(item, starts, key) for item in values]
    # `env=tool` is a name, even beside a folder of that name.
    if key in _PATHS and isinstance(values, str) and Path(values.rpartition(":")[0] or values).suffix:
        return next((str(start / values) for start in starts if names_a_path(str(start / values))), values)
    return values


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
