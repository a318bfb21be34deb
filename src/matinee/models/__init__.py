"""One class per method, all behind `Model`."""

from matinee.models.als import ALS
from matinee.models.base import Model
from matinee.models.content import Content
from matinee.models.doc2vec import Doc2Vec
from matinee.models.ease import EASE
from matinee.models.knn import ItemKNN, UserKNN
from matinee.models.neural.ncf import NCF
from matinee.models.neural.sequence import Sequence
from matinee.models.neural.two_tower import TwoTower
from matinee.models.neural.wide_deep import WideDeep
from matinee.models.node2vec import Node2Vec
from matinee.models.popular import Popular
from matinee.models.ratings.als import ALSRatings
from matinee.models.ratings.bayesian import Bayesian
from matinee.models.ratings.pmf import PMF
from matinee.models.ratings.regression import ContentRegression
from matinee.models.ratings.sgd import SGD
from matinee.models.ratings.svd import SVD
from matinee.models.spectral import Spectral
from matinee.models.transitions import Transitions
from matinee.models.trending import Trending

REGISTERED: tuple[type[Model], ...] = (
    *(Popular, Trending, UserKNN, ItemKNN, EASE, Spectral, Transitions, ALS, Content),
    *(SGD, ALSRatings, SVD, PMF, ContentRegression, Bayesian),
    *(TwoTower, NCF, WideDeep, Sequence, Doc2Vec, Node2Vec),
)

__all__ = [
    "ALS",
    "EASE",
    "NCF",
    "PMF",
    "SGD",
    "SVD",
    "ALSRatings",
    "Bayesian",
    "Content",
    "ContentRegression",
    "Doc2Vec",
    "ItemKNN",
    "Model",
    "Node2Vec",
    "Popular",
    "Sequence",
    "Spectral",
    "Transitions",
    "Trending",
    "TwoTower",
    "UserKNN",
    "WideDeep",
]
