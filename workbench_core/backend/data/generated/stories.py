"""Little stories from a grammar, for a language model to learn from.

Each story names a child, a pet and a treasure at its start, and comes back to them later. Spelling
and grammar can be learned from the last few characters, but those names only by looking back.
"""

import random
from collections.abc import Sequence
from pathlib import Path

_STORIES = 1200
_GIRLS = ("Ada", "Bella", "Cora", "Elif", "Hana", "Ines", "Lucy", "Mia", "Nora", "Rosa", "Zoe")
_BOYS = ("Ben", "Dev", "Finn", "Gus", "Ivan", "Jack", "Kofi", "Omar", "Paul", "Sam", "Tom")
_WORDS = {
    "pet": ("cat", "dog", "duck", "fox", "frog", "goat", "hen", "mouse", "pig", "rabbit"),
    "thing": ("ball", "bell", "book", "boat", "cup", "drum", "hat", "key", "kite", "ring", "sock"),
    "colour": ("red", "blue", "green", "yellow", "white", "black", "pink", "brown"),
    "place": ("park", "farm", "beach", "forest", "market", "garden", "river", "hill", "lake"),
    "spot": ("bench", "bush", "cart", "gate", "log", "rock", "tree", "wall", "basket"),
    "manner": ("little", "clever", "sleepy", "funny", "brave", "shy", "hungry", "noisy"),
    "weather": ("sunny", "windy", "cold", "warm", "rainy", "foggy"),
    "time": ("morning", "day", "evening", "afternoon"),
    "food": ("cake", "soup", "bread", "rice", "jam", "plums", "pie", "corn"),
    "sad": ("sad", "upset", "worried", "cross"),
    "glad": ("happy", "glad", "proud", "thankful"),
    "went": ("went", "walked", "ran", "hurried"),
    "under": ("under", "behind", "beside", "near"),
}
_OPENINGS = (
    "Once there was a {child} named {name}. {name} had a {colour} {thing} and a {manner} {pet}.",
    "{name} had a {manner} {pet} and a {colour} {thing}.",
    "A {child} named {name} lived with a {manner} {pet}. {name} loved {her} {colour} {thing}.",
    "This is {name}. {name} had a {colour} {thing}, and {her} {pet} liked the {thing} too.",
)
_OUTINGS = (
    "One {weather} {time}, {name} took the {thing} to the {place}.",
    "One {time}, {name} and the {pet} {went} to the {place}.",
    "It was a {weather} {time}, so {name} {went} to the {place} with the {pet}.",
)
_LOSSES = (
    (
        "At the {place}, {name} lost the {thing}.",
        "The wind took the {colour} {thing} away.",
        "{name} fell asleep, and then the {thing} was gone.",
    ),
    (
        '"Where is my {colour} {thing}?" said {name}.',
        "{name} was {sad}. {She} looked all over the {place}.",
        '"Help me find my {thing}," {name} told the {pet}.',
    ),
    (
        "The {pet} looked {under} a {spot}. There, {under} the {spot}, was the {thing}!",
        "Then the {manner} {pet} found the {thing} {under} a {spot}.",
        "{friend} came by. {friend} had seen the {colour} {thing} {under} a {spot}.",
    ),
)
_SWAPS = (
    (
        "At the {place}, {name} met {friend}, who had some {food}.",
        "{friend} was at the {place} too. {friend} was eating {food}.",
    ),
    (
        '"I like your {colour} {thing}," said {friend}. "I like your {food}," said {name}.',
        '"May I play with your {thing}, {name}?" asked {friend}. "Yes, {friend}," said {name}.',
    ),
    (
        "So {friend} played with the {thing}, and {name} ate the {food}.",
        "{name} lent {friend} the {thing}, and {friend} gave the {pet} some {food}.",
    ),
)
_MISHAPS = (
    (
        "The {pet} sat on the {thing}, and the {thing} got dirty.",
        "The {manner} {pet} dropped the {thing} in the mud.",
    ),
    (
        '"Oh no, my {colour} {thing}!" cried {name}.',
        "{name} was {sad}, and the {pet} hid {under} a {spot}.",
    ),
    (
        "{friend} helped {name} wash it, and soon the {thing} was {colour} again.",
        "{She} washed the {thing} until it was {colour} again.",
    ),
)
_ENDINGS = (
    "{name} was {glad}, and took the {colour} {thing} home.",
    "{name} hugged the {pet}, and they left the {place}.",
    "That night, {name} and the {pet} had {food}. The {thing} lay by the bed.",
    '"What a {time} at the {place}!" said {name}, and {she} was {glad}.',
)


def write_stories(path: Path) -> None:
    generator = random.Random(0)
    stories = [_story(generator) for _ in range(_STORIES)]
    path.write_bytes(("\n\n".join(stories) + "\n").encode())


def _story(generator: random.Random) -> str:
    def draw(count: int) -> int:
        return int(generator.random() * count)  # Only `random` is the same in every Python.

    def pick(choices: Sequence[str]) -> str:
        return choices[draw(len(choices))]

    words = {slot: pick(choices) for slot, choices in _WORDS.items()}
    name = pick(_GIRLS + _BOYS)
    child, she, her = ("girl", "she", "her") if name in _GIRLS else ("boy", "he", "his")
    friend = pick([other for other in _GIRLS + _BOYS if other != name])
    words |= {"name": name, "friend": friend, "child": child, "her": her}
    words |= {"she": she, "She": she.capitalize()}
    plot = (_LOSSES, _SWAPS, _MISHAPS)[draw(3)]
    return " ".join(pick(each).format(**words) for each in (_OPENINGS, _OUTINGS, *plot, _ENDINGS))
