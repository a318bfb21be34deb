"""The column names that people use, by role."""

from __future__ import annotations

import re

_ID_SUFFIXES = ("id", "key", "no", "number", "code", "uuid", "idx", "index")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _with_ids(stems: str, others: str) -> frozenset[str]:
    forms = (form for stem in stems.split() for form in (stem, f"id{stem}", *(stem + end for end in _ID_SUFFIXES)))
    return frozenset(forms) | _words(others)


USER = _with_ids(
    "user customer client member visitor viewer listener reader player reviewer buyer shopper account subscriber "
    "person profile rater cust",
    "uid users",
)
ITEM = _with_ids(
    "item movie film product game artist song track book article video show anime content business place venue "
    "recipe course album episode joke news app stock listing restaurant podcast series prod",
    "iid mid items sku isbn asin titleid",
)
TITLE = _words(
    "title name primarytitle "
    + " ".join(
        stem + end
        for stem in ("item", "movie", "film", "product", "game", "artist", "song", "track", "book", "show")
        for end in ("title", "name")
    )
)
RATING = _words(
    "rating ratings stars star starrating userrating yourrating myrating bookrating movierating ratingvalue "
    "overall grade vote thumb thumbs like liked reviewscore userscore rate"
)
AMOUNT = _words(
    "plays play playcount playcounts count counts listens listencount views viewcount clicks click clicked hours "
    "hoursplayed hourswatched playtime playtimeforever minutes minuteswatched minutesplayed seconds secondswatched "
    "msplayed duration watchtime watchedpct pctwatched percentwatched watchedpercent sharewatched watchedshare "
    "watchratio watchshare fractionwatched watched progress completion quantity qty amount weight purchases "
    "purchased frequency times timesplayed visits scrobbles streams strength confidence"
)
NUMBER = _words("value score feedback label preference")
"""These may hold either ratings or amounts."""
TYPE = _words(
    "type event eventtype eventname action actiontype behavior behaviour behaviortype interaction interactiontype "
    "activity feedbacktype"
)
TIME = _words(
    "timestamp time ts date datetime when eventtime eventdate eventtimestamp created createdat ratedat daterated "
    "ratingdate watchedat watcheddate datewatched playedat viewedat purchasedat purchasedate orderdate invoicedate "
    "unixtime unixtimestamp unixreviewtime reviewdate timestampms timems epoch starttime tstamp occurredat"
)
IMDB = _words("imdb imdbid const tconst")
YEAR = _words("year releaseyear startyear yearofpublication publicationyear yearreleased")

WEAK = {"user": _words("username login email sessionid session"), "item": TITLE, "time": _words("day updatedat")}
"""Names that take a role only when no better column does."""

KNOWN = USER.union(ITEM, TITLE, RATING, AMOUNT, NUMBER, TYPE, TIME, IMDB, YEAR, *WEAK.values(), {"id", "genres"})


def key(name: str) -> str:
    """A name without its case, spacing and punctuation, or a unit in brackets after it."""
    return re.sub(r"(?<=.)[(\[].*[)\]]\s*$|[\W_]+", "", name.casefold())


def stem(name: str) -> str:
    """`movie` for `Movie ID`."""
    return re.sub(f"(?<=...)({'|'.join(_ID_SUFFIXES)})$", "", key(name))
