"""The one training loop. JAX runs it on a GPU where it finds one, and otherwise on the processor."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from matinee.errors import MatineeError
from matinee.models.neural.layers import Arrays
from matinee.workers import Workers

Loss = Callable[[Any, Any, Arrays, Arrays], Any]
"""Of some hashable settings, the array namespace, the weights (learned and fixed) and a batch."""

_WARM_UP_STEPS = 20


def _in_one_line(record: logging.LogRecord) -> bool:
    """JAX prints a traceback for a GPU that it cannot use, and a warning for one that nobody asked it to."""
    if record.exc_info:
        record.msg, record.args, record.exc_info = "The GPU cannot be used: %s", (record.exc_info[1],), None
    return "may be present" not in str(record.msg)


logging.getLogger("jax._src.xla_bridge").addFilter(_in_one_line)


class Course(NamedTuple):
    """`epoch` yields one pass of batches. Training stops after `patience` passes without gain on `held_out`."""

    label: str
    epoch: Callable[[], Iterable[Arrays]]
    held_out: list[Arrays]
    epochs: int
    patience: int
    rate: float
    decay: float


def optimise(
    loss: Loss, settings: Hashable, learned: Arrays, fixed: Arrays, course: Course, workers: Workers
) -> Arrays:
    """The best weights found by AdamW. What is judged and returned is their running average."""
    import jax

    optimiser, step, measure = _compiled(loss, settings, course.rate, course.decay)
    fixed = jax.device_put(fixed)
    state = jax.device_put((learned, optimiser.init(learned), learned, np.float32(0)), may_alias=False)
    best, losses = learned, []
    for _ in workers.track(course.label, range(course.epochs)):
        for batch in course.epoch():
            state = step(state, fixed, batch)
        losses.append(float(np.mean([measure(state[2], fixed, batch) for batch in course.held_out])))
        if not np.isfinite(losses[-1]):
            raise MatineeError(f"{course.label} diverged. Lower its learning_rate.")
        if losses[-1] <= min(losses):
            best = {name: np.array(values) for name, values in state[2].items()}
        if min(losses[-course.patience :]) > 0.9995 * min(losses[: -course.patience], default=np.inf):
            break
    return best


@lru_cache(maxsize=8)
def _compiled(loss: Loss, settings: Hashable, rate: float, decay: float) -> tuple[Any, Any, Any]:
    """Cached, since a pipeline fits the same network several times."""
    import jax
    import optax

    def measure(learned: Arrays, fixed: Arrays, batch: Arrays) -> Any:
        return loss(settings, jax.numpy, learned | fixed, batch)

    def matrices(learned: Arrays) -> dict[str, bool]:
        return {name: values.ndim > 1 for name, values in learned.items()}

    optimiser = optax.adamw(optax.linear_schedule(0, rate, _WARM_UP_STEPS), b2=0.98, weight_decay=decay, mask=matrices)

    @partial(jax.jit, donate_argnums=0)
    def step(state: Any, fixed: Arrays, batch: Arrays) -> Any:
        learned, moments, average, count = state
        updates, moments = optimiser.update(jax.grad(measure)(learned, fixed, batch), moments, learned)
        learned = optax.apply_updates(learned, updates)
        # An average over the last tenth of the steps does what lowering the rate would, and needs no fixed end.
        return learned, moments, optax.incremental_update(learned, average, 10 / (count + 10)), count + 1

    return optimiser, step, jax.jit(measure)
