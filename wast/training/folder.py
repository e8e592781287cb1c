"""A run's folder, and the state in it from which the run resumes."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from wast.errors import InputError
from wast.training.learner import Weights

STATE_VERSION = 2


@dataclass(frozen=True)
class State:
    """Groups of tensors and JSON values, stored as one safetensors file."""

    groups: dict[str, Weights]
    values: dict[str, Any]


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.model = self.path / "model.safetensors"
        self.state = self.path / "state.safetensors"
        self.recipe = self.path / "run.toml"
        self.log = self.path / "log.jsonl"
        self.scores = self.path / "scores.json"

    def check_free(self, resume: bool) -> None:
        """Refuse a folder in which this run would replace the work of another."""
        if resume and self.state.exists():
            return
        logged = not resume and self.log.exists() and self.log.stat().st_size
        if logged or any(path.exists() for path in (self.model, self.state, self.scores)):
            cure = "start from its model with --init" if resume else "continue it with --resume"
            state = " with no state to resume" if resume else ""
            raise InputError(f"{self.path} holds a run{state}; {cure}, or choose another --out.")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out. A folder in which nothing gets written is removed again."""
        lock = FileLock(self.path / "run.lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is training in {self.path}; stop it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot write to the folder {self.path} ({error.strerror}); choose another --out."
            ) from None
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError):
                Path(lock.lock_file).unlink(missing_ok=True)
                self.path.rmdir()

    def save_state(self, state: State) -> None:
        tensors = {
            f"{group}/{name}": tensor.to("cpu", copy=True).contiguous()
            for group, members in state.groups.items()
            for name, tensor in members.items()
        }
        metadata = {"state_version": str(STATE_VERSION), "values": json.dumps(state.values)}
        write_whole(self.state, save(tensors, metadata))

    def read_state(self) -> State | None:
        """The saved state, or None if there is none yet."""
        if not self.state.exists():
            return None
        groups: dict[str, Any] = {}
        try:
            with safe_open(self.state, "pt") as file:
                metadata = file.metadata()
                version, values = int(metadata["state_version"]), json.loads(metadata["values"])
                for key in list(file.keys()):
                    group, name = key.split("/", 1)
                    # A copy, since Windows cannot replace a file that is still mapped.
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.state} is not a whole training state; start a new run from the model "
                "beside it with --init."
            ) from error
        if version > STATE_VERSION:
            raise InputError(f"{self.state} was saved by a newer version of wast; upgrade it.")
        return State(groups, values)


def default_folder(name: str, resume: bool) -> Path:
    """A new `runs/NAME`, `runs/NAME-2`, ..., or to resume, the last of these that exists."""
    stem = re.sub(r"[^\w+.-]+", "-", name)
    latest = None
    for number in count(1):
        path = Path("runs", stem if number == 1 else f"{stem}-{number}")
        if resume and latest and not path.exists():
            return latest
        # Making the folder is the test, so that runs which start together get one each.
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            latest = path
        except OSError as error:
            raise InputError(
                f"Cannot make the folder {path} ({error.strerror}); choose one with --out."
            ) from None
        else:
            break
    return path


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one move, so that a crash leaves the old one or the new one."""
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
