"""One class per method, all behind `Model`."""

from matinee.models.als import ALS
from matinee.models.base import Model
from matinee.models.content import Content
from matinee.models.ease import EASE
from matinee.models.knn import ItemKNN, UserKNN
from matinee.models.popular import Popular
from matinee.models.ratings.als import ALSRatings
from matinee.models.ratings.bayesian import Bayesian
from matinee.models.ratings.pmf import PMF
from matinee.models.ratings.regression import ContentRegression
from matinee.models.ratings.sgd import SGD
from matinee.models.ratings.svd import SVD
from matinee.models.transitions import Transitions
from matinee.models.trending import Trending

REGISTERED: tuple[type[Model], ...] = (
    *(Popular, Trending, UserKNN, ItemKNN, EASE, Transitions, ALS, Content),
    *(SGD, ALSRatings, SVD, PMF, ContentRegression, Bayesian),
)

__all__ = [
    "ALS",
    "EASE",
    "PMF",
    "SGD",
    "SVD",
    "ALSRatings",
    "Bayesian",
    "Content",
    "ContentRegression",
    "ItemKNN",
    "Model",
    "Popular",
    "Transitions",
    "Trending",
    "UserKNN",
]
