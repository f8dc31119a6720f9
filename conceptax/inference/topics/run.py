"""A run of the sampler: its warm-up, the records it keeps, and its checkpoint."""

import time
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from conceptax.datasets.files import PathLike, has_content
from conceptax.datasets.store import Format
from conceptax.errors import require
from conceptax.inference.topics.sampler import Group, Sampler, Snapshot
from conceptax.inference.topics.warm_up import end_warm_up
from conceptax.progress import progress_bar

CHECKPOINT = Format("topic checkpoint", version=1)
MOST_DRAWS = 200
_CHECKPOINT_SECONDS = 60
_SWEEPS_IN_FLIGHT = 10


@dataclass(frozen=True)
class Progress:
    """A run after some sweeps. Each sweep makes a new one, so an interrupt finds a whole one."""

    groups: list[Group]
    log_joints: tuple[np.ndarray, ...]
    draws: tuple[dict[str, np.ndarray], ...]
    """The records of the last sweeps, each with a first axis of chains."""
    on_device: tuple[list[Any], ...] = ()

    @property
    def sweeps(self) -> int:
        return len(self.log_joints) + len(self.on_device)

    def fetched(self, topics: int) -> "Progress":
        def joined(*parts: np.ndarray) -> np.ndarray:
            whole = np.concatenate(parts)
            return whole[..., :topics] if whole.ndim > 1 else whole

        records = [jax.tree.map(joined, *by_group) for by_group in jax.device_get(self.on_device)]
        log_joints = tuple(record["log_joint"] for record in records)
        return Progress(
            self.groups, self.log_joints + log_joints, (*self.draws, *records)[-MOST_DRAWS:]
        )


def run_sampler(
    sampler: Sampler,
    first: Snapshot,
    sweeps: int,
    warmup: int,
    alpha: np.ndarray,
    checkpoint: PathLike | None,
    identity: dict[str, Any],
    show_progress: bool,
) -> Progress:
    """Run up to `sweeps`, from the checkpoint if there is one. `identity` must match it.

    After `warmup` sweeps, chains are merged down to the topics that `alpha` has.
    """
    if checkpoint is not None and has_content(checkpoint):
        state = _resume(sampler, checkpoint, identity, sweeps)
    else:
        state = Progress(sampler.start(first), (), ())
    if checkpoint is not None:
        CHECKPOINT.check_destination(checkpoint)

    saved_at = time.monotonic()
    try:
        with sampler.sweeper() as sweep, progress_bar("Sweeps", sweeps, show_progress) as tick:
            tick(state.sweeps)
            for number in range(state.sweeps, sweeps):
                groups = state.groups
                if 0 < number == warmup:
                    groups = end_warm_up(sampler, groups, alpha)
                groups, records = sweep(groups, number)
                state = Progress(groups, state.log_joints, state.draws, (*state.on_device, records))
                tick(1)
                if len(state.on_device) == _SWEEPS_IN_FLIGHT:
                    state = state.fetched(len(alpha))
                    if checkpoint is not None and _is_due(saved_at):
                        _save(sampler, state, checkpoint, identity)
                        saved_at = time.monotonic()
    except KeyboardInterrupt:
        # Other processes would not join the save, so there the last periodic one stands.
        if checkpoint is not None and state.sweeps and jax.process_count() == 1:
            _save(sampler, state.fetched(len(alpha)), checkpoint, identity)
        raise
    state = state.fetched(len(alpha))
    if checkpoint is not None:
        _save(sampler, state, checkpoint, identity)
    return state


def _is_due(saved_at: float) -> bool:
    due = time.monotonic() - saved_at > _CHECKPOINT_SECONDS
    return bool(multihost_utils.broadcast_one_to_all(due)) if jax.process_count() > 1 else due


def _save(sampler: Sampler, state: Progress, path: PathLike, identity: dict[str, Any]) -> None:
    arrays = sampler.snapshot(state.groups)._asdict() | {"log_joints": np.stack(state.log_joints)}
    arrays |= {
        f"draws/{name}": np.stack([each[name] for each in state.draws]) for name in state.draws[0]
    }
    if jax.process_index() == 0:
        CHECKPOINT.save(path, identity, arrays)


def _resume(sampler: Sampler, path: PathLike, identity: dict[str, Any], sweeps: int) -> Progress:
    stored, arrays = CHECKPOINT.load(path)
    changed = ", ".join(
        f"{name} ({stored[name]})" if isinstance(stored.get(name), int) else name
        for name in identity
        if stored.get(name) != identity[name]
    )
    require(not changed, f"{path}: is from a run with another {changed}; remove it or name another")
    done = len(arrays["log_joints"])
    require(done <= sweeps, f"{path}: is already at sweep {done}, past the {sweeps} asked for")
    columns = {
        name.removeprefix("draws/"): each.copy() for name, each in arrays.items() if "/" in name
    }
    draws = tuple(
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    )
    snapshot = Snapshot(*(arrays[name].copy() for name in Snapshot._fields))
    return Progress(sampler.start(snapshot), tuple(arrays["log_joints"].copy()), draws)
