"""Puts suspects and duplicates into words and tables, for the commands, Python and the window."""

from collections.abc import Sequence

from workbench_core.spec.protocol.labels import DuplicateList, DuplicatePair, SuspectList


def describe_suspects(found: SuspectList) -> str:
    examined = f"{found.examined:,} training and validation samples"
    if not found.suspects:
        return f"No label looks wrong among {examined}."
    return (
        f"{len(found.suspects):,} of {examined} look like another class, the likeliest first. "
        "Further down, more of them are merely hard."
    )


def suspects_table(found: SuspectList) -> list[Sequence[object]]:
    rows = [
        (each.sample, each.split, each.label, each.suggested, each.confidence)
        for each in found.suspects
    ]
    header = ("Sample", "Split", "Label", "Suggested", "Confidence")
    texts = [each.text for each in found.suspects]
    if any(texts):
        return [(*row, text) for row, text in zip([header, *rows], ["Text", *texts], strict=True)]
    return [header, *rows]


def suspects_json(found: SuspectList) -> list[dict[str, object]]:
    keys = ("path", "label", "suggested", "confidence", "split", "sample", "was", "check", "index")
    return [{key: getattr(each, key) for key in keys} for each in found.suspects]


def describe_duplicates(found: DuplicateList) -> str:
    examined = f"{found.examined:,} {'images' if found.are_images else 'samples'}"
    if not found.pairs:
        copy = "a copy or a near copy" if found.are_images else "an exact copy"
        return f"None of the {examined} has {copy} in another split."
    leaked = len({pair.second.index for pair in found.pairs})
    verb = "is a held-out sample with a copy" if leaked == 1 else "are held-out samples with a copy"
    return f"{leaked:,} of the {examined} {verb} in another split, which inflates held-out scores."


def describe_likeness(pair: DuplicatePair) -> str:
    if pair.exact:
        return "equal"
    alike = f"{min(pair.similarity, 0.999):.1%} alike"
    return f"{alike}, mirrored" if pair.mirrored else alike


def duplicates_table(found: DuplicateList) -> list[Sequence[object]]:
    rows = [
        (each.first.sample, each.first.split, each.second.sample, each.second.split)
        for each in found.pairs
    ]
    likenesses = map(describe_likeness, found.pairs)
    header = ("Sample", "Split", "Copy", "Copy's split", "Likeness")
    return [header, *((*row, text) for row, text in zip(rows, likenesses, strict=True))]
