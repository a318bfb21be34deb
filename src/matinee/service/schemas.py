"""The bodies of requests and responses, with their limits."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    WithJsonSchema,
    create_model,
)

from matinee.pipeline.rules import Rules
from matinee.recommender.asking import seconds
from matinee.service.pages import MAX_CURSOR

MAX_N, MAX_BATCH, MAX_LISTED = 1000, 10_000, 10_000


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _in_seconds(moment: float | datetime) -> float:
    value = seconds(moment)
    while value >= 1e11:  # Milliseconds or finer, as in a file.
        value /= 1000
    return value


PathId = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]*$")
]
Id = Annotated[PathId, BeforeValidator(_as_text), WithJsonSchema({"type": ["string", "integer"], "maxLength": 256})]
Ids = Annotated[list[Id], Field(max_length=MAX_LISTED)]
Moment = Annotated[Annotated[float, Field(ge=-3e9, le=1e19)] | datetime, AfterValidator(_in_seconds)]
Count = Annotated[int, Field(ge=1, le=MAX_N)]
Cursor = Annotated[str | None, Field(max_length=MAX_CURSOR)]
Text = Annotated[str, StringConstraints(max_length=131_072)]
Attributes = Annotated[
    dict[
        PathId,
        Text | bool | Annotated[float, Field(ge=-1e30, le=1e30)] | Annotated[list[Text], Field(max_length=1000)] | None,
    ],
    Field(max_length=200),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Seen(Body):
    item: Id
    rating: float | None = Field(None, description="On the model's scale: stars, or an amount.")
    type: PathId | None = Field(None, description="Such as view, click, like, dislike, purchase, or shown.")
    timestamp: Moment | None = Field(None, description="Seconds since 1970, or ISO 8601. Now by default.")


class NewEvent(Seen):
    user: Id
    id: Id | None = Field(None, description="A retry with the same user and id counts once.")
    request_id: str | None = Field(
        None, max_length=MAX_CURSOR, pattern=r"^[ -~]*$", description="Of the list that showed the item."
    )


class Person(Body):
    user: Id | None = None
    history: Annotated[list[Seen], Field(max_length=MAX_LISTED)] = []
    likes: Ids | None = Field(None, description="Ids or titles.")
    dislikes: Ids | None = None
    unseen: Ids | None = Field(None, description="Onboarding questions that they could not answer.")
    tastes: Annotated[dict[PathId, float], Field(max_length=100)] | None = Field(
        None, description="0 to 5 by attribute."
    )
    attributes: Attributes | None = Field(None, description="As in the user table.")
    at: Moment | None = Field(None, description="When they ask: seconds since 1970, or ISO 8601.")


def _rule_fields(*left_out: str) -> dict[str, Any]:
    kinds = {"allow": Ids | None, "exclude": Ids | None}
    return {
        name: (kinds.get(name) or field.rebuild_annotation() | None, Field(None, description=field.description))
        for name, field in Rules.model_fields.items()
        if name not in left_out
    }


RuleFields: Any = create_model("RuleFields", __base__=Body, **_rule_fields())
UrlRules: Any = create_model("UrlRules", __base__=Body, **_rule_fields("boost", "cap"))


class RuleParameters(UrlRules):
    """The rules that fit in a URL. POST takes them all."""

    model_config = ConfigDict(extra="ignore")

    n: Count = 10


class PageParameters(RuleParameters):
    cursor: Cursor = None


class ListRequest(Person, RuleFields):
    n: Count = 10
    rules: RuleFields | None = Field(None, description="The same rules, gathered in one object.")


class PageRequest(ListRequest):
    cursor: Cursor = None


class ExplanationRequest(ListRequest):
    item: Id


class PredictionRequest(Person):
    items: Annotated[Ids, Field(min_length=1)]


class Face(BaseModel):
    item: str
    title: str
    year: int | None
    image: str | None
    genres: list[str]


class Neighbour(Face):
    score: float


class Pick(Neighbour):
    match: int
    reason: str
    source: str


class Versioned(BaseModel):
    request_id: str
    model_version: str


class Listing(Versioned):
    items: list[Pick]
    next: str | None
    newcomer: bool


class Neighbours(Versioned):
    items: list[Neighbour]


class Faces(BaseModel):
    items: list[Face]


class HomeRow(BaseModel):
    kind: str
    title: str
    items: list[Pick]
    request_id: str


class Home(BaseModel):
    rows: list[HomeRow]
    newcomer: bool
    model_version: str


class StoredEvent(BaseModel):
    user: str
    item: str
    rating: float | None
    type: str | None
    timestamp: float
    id: str | None


class StoredEvents(BaseModel):
    events: list[StoredEvent]
    next: str | None


class Accepted(BaseModel):
    accepted: int


class Problem(BaseModel):
    detail: str
