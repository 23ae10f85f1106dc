"""How a token is written where it labels something."""

import unicodedata

_SIGNS = {" ": "␣", "\n": "↵", "\t": "⇥"}


def visible_token(token: str) -> str:
    """A token as the label of an axis, with a sign for each character that has no shape."""
    shown = ""
    for character in token:
        category = unicodedata.category(character)
        if character in _SIGNS:
            shown += _SIGNS[character]
        elif category.startswith(("C", "Z")):
            shown += character.encode("unicode_escape").decode()
        elif category.startswith("M") and not shown:  # An accent needs a letter to sit on.
            shown += f"\N{DOTTED CIRCLE}{character}"
        else:
            shown += character
    return shown
