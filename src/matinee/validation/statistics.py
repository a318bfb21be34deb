"""How sure a measured difference is. One user's visits are alike, so users are what is resampled."""

from __future__ import annotations

import numpy as np

from matinee.kernels.types import Doubles, Indices

_DRAWS = 1000
# More users than this are pooled at random, which leaves the spread of the mean as it is.
_MOST_GROUPS = 2000


class Bootstrap:
    def __init__(self, users: Indices, seed: int) -> None:
        rng = np.random.default_rng(seed)
        distinct, codes = np.unique(users, return_inverse=True)
        count = min(len(distinct), _MOST_GROUPS)
        self._groups = (rng.permutation(len(distinct)) % count)[codes]
        self._draws = rng.multinomial(count, np.full(count, 1 / count), _DRAWS).astype(np.float64)

    def _means(self, values: Doubles) -> Doubles:
        return self._draws @ np.bincount(self._groups, values) / (self._draws @ np.bincount(self._groups))

    def interval(self, values: Doubles) -> tuple[float, float]:
        """Holds the mean with 95% confidence."""
        low, high = np.quantile(self._means(values), (0.025, 0.975))
        return float(low), float(high)

    def p_value(self, values: Doubles, others: Doubles) -> float:
        """Paired and two-sided: how often chance alone would give so large a difference between the means."""
        differences = values - others
        strays = np.abs(self._means(differences) - differences.mean())
        return float(((strays >= abs(differences.mean())).sum() + 1) / (_DRAWS + 1))
