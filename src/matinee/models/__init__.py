"""One class per method, all behind `Model`."""

from matinee.models.als import ALS
from matinee.models.base import Model
from matinee.models.content import Content
from matinee.models.ease import EASE
from matinee.models.knn import ItemKNN, UserKNN
from matinee.models.popular import Popular
from matinee.models.transitions import Transitions
from matinee.models.trending import Trending

REGISTERED: tuple[type[Model], ...] = (Popular, Trending, UserKNN, ItemKNN, EASE, Transitions, ALS, Content)

__all__ = ["ALS", "EASE", "Content", "ItemKNN", "Model", "Popular", "Transitions", "Trending", "UserKNN"]
