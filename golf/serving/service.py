"""A service's folder: which model is in service, which were before it, and what its rounds have read."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from golf.core import durable
from golf.core.errors import UserError
from golf.run.models import checkpoint_at

FORMAT_VERSION = 1
_STATE = "service.json"


@dataclass
class ServiceState:
    models: list[str]  # the last is in service
    logs: list[str] = field(default_factory=list)  # beside the folder's own
    rounds: int = 0  # that have ended


class Service:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.log = self.path / "feedback.jsonl"
        self.known, self.held_out = self.path / "known.jsonl", self.path / "held_out.jsonl"

    def exists(self) -> bool:
        return (self.path / _STATE).is_file()

    def round_folder(self, number: int) -> Path:
        return self.path / f"round_{number}"

    def create(self, model: str) -> None:
        """A service that exists keeps the model that it has."""
        if self.exists():
            if (first := self.read().models[0]) != _lasting_name(model):
                raise UserError(f"{self.path} began with {first}. Name the folder alone, or another folder.")
            return
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise UserError(f"{self.path} holds other files. Name a new or an empty folder.")
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        self.write(ServiceState([_lasting_name(model)]))

    def read(self) -> ServiceState:
        try:
            values = json.loads((self.path / _STATE).read_bytes())
            if values.pop("format_version") > FORMAT_VERSION:
                raise UserError("a newer GOLF wrote it")
            return ServiceState(**values)
        except FileNotFoundError:
            raise UserError(f"{self.path} is no service's folder. Start one with --model MODEL.") from None
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UserError(f"cannot read {self.path / _STATE}: {error}.") from None

    def write(self, state: ServiceState) -> None:
        with durable.replacing(self.path / _STATE) as partial:
            partial.write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(state)}, indent=2))

    def roll_back(self) -> str:
        """Returns the model that is in service again. Nothing is deleted."""
        state = self.read()
        if len(state.models) < 2:
            raise UserError(f"{self.path} still has its first model, so there is none to go back to.")
        state.models.pop()
        self.write(state)
        return state.models[-1]


def _lasting_name(model: str) -> str:
    """A run's folder would stand for other weights once it has trained on."""
    path = Path(model).expanduser()
    return str(checkpoint_at(path) or path.absolute()) if path.exists() else model
