"""`matinee onboard`."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Option

import matinee
from matinee.cli import flags
from matinee.cli.person import ListRules, Person

_ANSWERS = {"y": "likes", "n": "dislikes", "": "unseen", "s": "unseen"}


@flags.group("person", Person)
@flags.group("shaping", ListRules)
def onboard(
    folder: flags.Folder,
    questions: Annotated[int, Option(min=1, metavar="N", help="How many titles to ask about.")] = 10,
    n: flags.Count = 10,
    *,
    person: Person,
    shaping: ListRules,
) -> None:
    """Ask a newcomer about a few titles, and then recommend."""
    from matinee.cli import output, terminal

    model = matinee.load_served(folder)
    request: dict[str, Any] = person.request(model, {})
    request |= {answer: list(request.get(answer) or []) for answer in _ANSWERS.values()}
    terminal.say("Answer y if you liked it, n if you did not, Enter if you have not seen it, or q to stop.")
    for number in range(1, questions + 1):
        found = model.questions(**request)
        if found.is_empty() or not (answer := _ask(f"{number}/{questions}  {terminal.plain(found['title'][0])}? ")):
            break
        request[answer].append(found["item"][0])
    terminal.say()
    picks = model.recommend(n=n, **request, **shaping.keywords())
    output.deliver([picks], None, as_json=False, hidden=("user", "score", "newcomer"))


def _ask(prompt: str) -> str | None:
    while True:
        try:
            letter = input(prompt).strip().lower()[:1]
        except EOFError:
            return None
        if letter in (*_ANSWERS, "q"):
            return _ANSWERS.get(letter)
