"""Reads what a result draws in a notebook."""

import base64
import io
from html.parser import HTMLParser

import numpy as np
from PIL import Image


class Drawn(HTMLParser):
    """The tags, the text and the pictures of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags = set()
        self.text = ""
        self.pictures = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.pictures.append(picture_in(dict(attributes)["src"].partition("base64,")[2]))

    def handle_data(self, text):
        self.text += f"{text}\n"


def picture_in(encoded):
    """The pixels of a PNG in base64, which must not be blank."""
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("L"))
    assert pixels.min() < 100 and pixels.max() > 200
    return pixels
