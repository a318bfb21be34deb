"""What a product needs besides accuracy: hybrids, onboarding, new titles, variety and resistance to fake accounts."""

import itertools
from pathlib import Path

import numpy as np
import polars as pl

import matinee
from benchmarks import logs

ATTACKS = ("random", "average", "bandwagon", "segment")


def hybrids(folder: Path) -> None:
    split, data = logs.public_split(folder, "ml-100k", "next")
    for name in ("weighted", "mixed", "switching"):
        print(f"{name}: NDCG@10 {split.ndcg(matinee.train(data, name).recommend(visits=split.visits)):.4f}")


def onboarding(folder: Path, effort: str = "standard") -> None:
    """Held-out users answer from their real ratings. Wanted are their other likes; no list holds an asked title."""
    whole = logs.public(folder, "ml-1m")
    log, aside = logs.as_frame(whole), whole.users.names.sample(500, seed=0)
    held = pl.col("user").is_in(aside.implode())
    data = matinee.read(log.filter(~held).drop("liked"), items=logs.side_tables(whole)["items"])
    model, popular = matinee.train(data, effort=effort), matinee.train(data, "popular")
    famous = data.items.names[np.argsort(-data.audiences)[:10]]
    for policy in ("chosen", "most popular"):
        ours, theirs, wanted = [], [], []
        for (user,), own in log.filter(held).group_by("user"):
            opinions, answers = dict(own["item", "liked"].rows()), {"likes": [], "dislikes": [], "unseen": []}
            for step in range(10):
                item = model.questions(**answers)["item"][0] if policy == "chosen" else famous[step]
                answers[{True: "likes", False: "dislikes", None: "unseen"}[opinions.get(item)]].append(item)
            asked = list(itertools.chain(*answers.values()))
            ours.append(model.recommend(user, exclude=asked, reasons=False, **answers))
            theirs.append(popular.recommend(user, exclude=asked, reasons=False))
            wanted.append(own.filter("liked", ~pl.col("item").is_in(asked))["user", "item"])
        split = logs.Split(log, pl.concat(wanted), aside.to_frame("user"))
        own, plain = split.ndcg(pl.concat(ours)), split.ndcg(pl.concat(theirs))
        print(f"ten {policy} questions: NDCG@10 {own:.3f}, {own / plain:.2f} times the popular list's {plain:.3f}")


def new_titles(folder: Path) -> None:
    split, data, new = logs.new_films(folder)
    sides = logs.side_tables(data)
    is_new = pl.col("id").is_in(new.implode())
    model = matinee.train(matinee.read(split.train, items=sides["items"].filter(~is_new), users=sides["users"]))
    model.add_items(sides["items"].filter(is_new))
    picks = model.recommend(visits=split.visits, new_titles=0.1).filter(rank=10)
    hits, chance = (
        picks.join(split.wanted, ["user", "item"]).height / picks.height,
        split.wanted.height / picks.height / len(new),
    )
    print(f"the slot for new titles hits {hits:.1%} of the time, {hits / chance:.1f} times a random one's {chance:.1%}")


def variety(folder: Path) -> None:
    split, data = logs.public_split(folder, "ml-1m", "next")
    model = matinee.train(data)
    for level in (0, 0.3, 0.5, 0.7, 1):
        print(f"diversity {level}: {measured(model, split, diversity=level)}", flush=True)


def measured(model: matinee.Recommender, split: logs.Split, **rules: float) -> str:
    picks, genres = model.recommend(visits=split.visits, **rules), model.data.catalogue["genres"]
    names = genres.explode().drop_nulls().unique()
    table = np.column_stack([genres.list.contains(name) for name in names]).astype(float)
    vectors = (table / np.linalg.norm(table, axis=1, keepdims=True))[model.data.items.find(picks["item"])]
    unlike = 1 - ((vectors.reshape(-1, 10, len(names)).sum(axis=1) ** 2).sum(axis=1).mean() - 10) / 90
    return (
        f"NDCG@10 {split.ndcg(picks):.4f}, intra-list diversity {unlike:.3f}, {picks['item'].n_unique():,} items shown"
    )


def attacked(data: matinee.Dataset, kind: str, push: bool, share: float, seed: int) -> tuple[pl.DataFrame, str]:
    """Fake profiles after Mobasher et al. (2007), all on the last day, with 20 to 150 filler items each."""
    rng, events, counts = np.random.default_rng(seed), data.histories, data.audiences
    means, famous = events.item_totals(events.values) / np.maximum(counts, 1), np.argsort(-counts)
    target = rng.choice(np.flatnonzero((counts >= 5) & (counts <= 30)) if push else famous[:100])
    horror = data.catalogue["genres"].list.contains("Horror").to_numpy()
    cover = {"bandwagon": famous[:10], "segment": famous[horror[famous]][:8]}.get(kind, famous[:0])
    top, bottom = (5, 1) if push else (1, 5)
    rows, size = [], rng.integers(20, 150)
    for fake in range(round(share * len(data.users))):
        filler = rng.choice(np.flatnonzero(counts), size, replace=False)
        centres = means[filler] if kind == "average" else np.full(size, events.values.mean())
        stars = np.full(size, bottom) if kind == "segment" else np.rint(rng.normal(centres, 1.1)).clip(1, 5)
        profile = dict(zip(filler, stars, strict=True)) | dict.fromkeys(cover, 5) | {target: top}
        start = data.newest - rng.integers(3600, 86_400)
        rows += [
            (f"fake {fake}", data.items[item], stars, start + rng.integers(600)) for item, stars in profile.items()
        ]
    schema = {"user": str, "item": str, "rating": pl.Float32, "timestamp": float}
    return pl.DataFrame(rows, schema, orient="row"), data.items[target]


def detection(folder: Path) -> None:
    for name in logs.FOLDERS:
        data = logs.public(folder, name)
        print(f"{name} as it is: {matinee.audit(data)['user'].n_unique()} of {len(data.users):,} users flagged")
    for name in ("ml-100k", "ml-1m"):
        data, scores, wronged = logs.public(folder, name), [], []
        log = logs.as_frame(data).drop("liked")
        for seed, case in enumerate(itertools.product(ATTACKS, (True, False), (0.01, 0.03, 0.05))):
            fakes = attacked(data, *case, seed)[0]
            found, truth = set(matinee.audit(pl.concat([log, fakes]))["user"]), set(fakes["user"])
            scores.append(2 * len(found & truth) / (len(found) + len(truth)))
            wronged.append(len(found - truth) / len(data.users))
        print(f"{name}, 24 attacks: F1 {np.mean(scores):.3f} on average and {min(scores):.3f} at worst;", end=" ")
        print(f"at most {max(wronged):.2%} of real users flagged", flush=True)


def cohort(folder: Path) -> None:
    """Three hundred newcomers who, on one day, only answer the onboarding questions, as real users would have."""
    data = logs.public(folder, "ml-100k")
    model, log, rows = matinee.train(data, "ease"), logs.as_frame(data), []
    for (user,), own in itertools.islice(log.group_by("user", maintain_order=True), 300):
        stars, answers = dict(own["item", "rating"].rows()), {"likes": [], "dislikes": [], "unseen": []}
        for _ in range(10):
            item = model.questions(**answers)["item"][0]
            answers["unseen" if item not in stars else "likes" if stars[item] > 3 else "dislikes"].append(item)
            rows += [(f"new {user}", item, 5.0 if stars[item] > 3 else 1.0, data.newest)] if item in stars else []
    found = matinee.audit(pl.concat([log.drop("liked"), pl.DataFrame(rows, log.drop("liked").schema, orient="row")]))
    print(f"of 300 newcomers who only answered the questions, {found['user'].n_unique()} are flagged")


def damage(folder: Path) -> None:
    data = logs.public(folder, "ml-100k")
    log, sides, users = logs.as_frame(data).drop("liked"), logs.side_tables(data), data.users.names
    clean = matinee.train(data, effort="quick")
    for seed, (kind, push) in enumerate(itertools.product(ATTACKS, (True, False))):
        fakes, target = attacked(data, kind, push, 0.05, seed)
        line, pairs = f"{kind} {'push' if push else 'nuke'} by 5%:", [(user, target) for user in users]
        for how in ("keep", "discount"):
            model = matinee.train(matinee.read(pl.concat([log, fakes]), **sides), effort="quick", fake_accounts=how)
            reach = (model.recommend(users=users)["item"] == target).sum() / len(users)
            shift = (model.predict(pairs)["rating"] - clean.predict(pairs)["rating"]).mean()
            line += f"  {how}: on {reach:.1%} of lists, stars {shift:+.2f}"
        print(line, flush=True)


def run(folder: Path) -> None:
    for job in (hybrids, onboarding, new_titles, variety, detection, cohort, damage):
        job(folder)
