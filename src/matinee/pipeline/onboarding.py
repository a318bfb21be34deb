"""Choosing what to ask a newcomer, and what to make of the answers."""

from __future__ import annotations

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models.history import times

_USERS, _ASKABLE, _DIRECTIONS = 8000, 400, 6
# How far an answer (row) speaks for a panel member in each state (column): unseen, disliked, liked.
_AGREEMENT = np.array([[0, -1.3, -1.5], [0, 1.6, 0], [0, 0.7, 1.8]], np.float32)
_SAME_TRAIT = 0.5


class Panel:
    """A sample of trained users. Each counts for as much as their own history agrees with the answers so far."""

    def __init__(self, data: Dataset) -> None:
        from sklearn.utils.extmath import randomized_svd

        members = np.random.default_rng(0).permutation(len(data.users))[:_USERS].astype(np.int32)
        histories = data.queries(members).history
        self._likes = histories.matrix(histories.liked).keep(histories.liked)
        self._states = histories.matrix(1 + histories.liked).transposed()
        self._traits = data.traits.take(members).transposed()
        # People can judge only what they know.
        self._askable = np.argsort(-data.audiences, kind="stable")[:_ASKABLE].astype(np.int32)
        states = self._states.take(self._askable).dense()
        self._answers = np.stack([states == 1, states == 2]).astype(np.float32)
        tastes = np.zeros((len(members), 0), np.float32)
        if len(self._likes.indices):
            left, values, _ = randomized_svd(self._likes.to_scipy(), _DIRECTIONS, n_iter=3, random_state=0)
            tastes = left * np.sqrt(values) / np.sqrt(np.maximum(self._likes.lengths, 1), dtype=np.float32)[:, None]
        self._tastes = np.column_stack([np.ones(len(members), np.float32), tastes])

    def _weights(self, query: Queries, unseen: Indices) -> Floats:
        history = query.history
        answers = np.concatenate([1 + history.liked, np.zeros(len(unseen), np.int64)])
        states = self._states.take(np.concatenate([history.items, unseen]))
        agreement = _AGREEMENT[answers[states.rows], states.values.astype(np.int64)]
        # Answers are far from independent, so many of them must not single out one member.
        evidence = np.bincount(states.indices, agreement, states.width) / max(len(answers) / 10, 1) ** 0.5
        evidence += _SAME_TRAIT * np.bincount(self._traits.take(query.traits.indices).indices, minlength=states.width)
        weights = np.exp(evidence - evidence.max(initial=0))
        return (weights / max(weights.sum(), 1e-300)).astype(np.float32)

    def questions(self, query: Queries, unseen: Indices, n: int, allowed: Mask | None) -> Indices:
        """The items whose answer is expected to move the estimate of this person's taste the furthest."""
        weights = self._weights(query, unseen)
        tastes = self._tastes - np.append(np.float32(0), weights @ self._tastes[:, 1:])
        sums = self._answers @ (tastes * weights[:, None])
        rest = np.append(np.float32(1), np.zeros(sums.shape[2] - 1)) - sums.sum(axis=0)
        sums = np.concatenate([sums, rest[None]])
        gains = ((sums[..., 1:] ** 2).sum(axis=2) / (sums[..., 0] + 0.02)).sum(axis=0)
        open_ = ~np.isin(self._askable, [*query.history.items, *unseen])
        open_ &= True if allowed is None else allowed[self._askable]
        return self._askable[self._unalike(gains, open_, weights, n)]

    def _unalike(self, gains: Floats, open_: Mask, weights: Floats, n: int) -> list[int]:
        """The best few, where one that is likely to be answered like an earlier one, as a sequel is, is worth less."""
        chosen, liked = list[int](), self._answers[1]
        shares = liked @ weights
        for _ in range(min(n, open_.sum())):
            if chosen:
                both = liked @ (liked[chosen[-1]] * weights)
                gains = gains * (1 - (both / np.sqrt(shares * shares[chosen[-1]] + 1e-9)) ** 3)
            chosen.append(int(np.where(open_, gains, -1).argmax()))
            open_[chosen[-1]] = False
        return chosen

    def chances(self, query: Queries, unseen: Indices) -> Floats:
        """For each item, the share of such people who like it."""
        return times(Sparse.from_dense(self._weights(query, unseen)[None]), self._likes)[0]
