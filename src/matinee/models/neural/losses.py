"""Losses for ranking the items that a user went on to have above the rest."""

from __future__ import annotations

from typing import Any

from matinee.models.neural.layers import Array, Arrays, shifted


def sampled_softmax(xp: Any, batch: Arrays, positives: list[Array], negatives: Array, fade: float) -> Array:
    """Cross-entropy of each target against the unseen items, estimated from the sample (Bengio and Senécal, 2008).

    positives[k] is each place's score for the event k places on, which counts `fade` to the power k.
    """
    from jax.lax import stop_gradient

    corrected = xp.where(batch["unseen"], negatives - batch["log chances"], -1e4)
    top = stop_gradient(corrected.max(axis=-1))
    rest = top + xp.log(xp.exp(corrected - top[..., None]).sum(axis=-1))
    total = count = 0.0
    for step, scores in enumerate(positives):
        same = shifted(xp, batch["turn"], -step, -1) == batch["turn"]
        weights = shifted(xp, batch["target"], -step) * same * fade**step
        total, count = total + (weights * xp.logaddexp(0, rest - scores)).sum(), count + weights.sum()
    return total / count


def retrieval_loss(xp: Any, batch: Arrays, users: Array, outputs: Array, ahead: int, fade: float) -> Array:
    """`sampled_softmax` where a score is the item's prior plus a dot product."""
    own, others = outputs[batch["at"]], outputs[batch["negatives"]]
    later = (shifted(xp, own, -step) for step in range(ahead))
    positives = [(users * items[..., 1:]).sum(axis=-1) + items[..., 0] for items in later]
    return sampled_softmax(xp, batch, positives, users @ others[:, 1:].T + others[:, 0], fade)
