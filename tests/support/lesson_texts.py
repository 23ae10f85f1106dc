"""Lessons with a given text, pictures for them, and texts that try to leave the lesson."""

import io
import socket
from contextlib import contextmanager

import pytest
from PIL import Image

from workbench_core.lessons.lesson import Lesson

SECRET_COLOUR = (255, 0, 255)


def lesson_with(text="", folder=None, **heading):
    table = {"format": 2, "text": text, "rounds": [{}], **heading}
    return Lesson.from_table(table, folder)


def png(colour="blue", size=(40, 20), kind="PNG"):
    written = io.BytesIO()
    Image.new("RGB", size, colour).save(written, kind)
    return written.getvalue()


def svg(body, prologue=""):
    names = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'{prologue}<svg {names} viewBox="0 0 40 20">{body}</svg>'.encode()


def add_picture(folder, name, data):
    """Writes the picture into the lesson's folder, and returns the Markdown that shows it."""
    path = folder / "pictures" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return f"![a picture](<pictures/{name}>)"


@contextmanager
def listening():
    """Yields the port of a listener on loopback, and fails if anything has connected to it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def refused_pictures(folder, port):
    """Markdown for pictures that lie outside the lesson in `folder`, or refer to what does."""
    secret = folder.parent / "secret.png"
    secret.write_bytes(png(SECRET_COLOUR))
    add_picture(folder, "own.png", png())
    (folder / "beside.png").write_bytes(png(SECRET_COLOUR))
    (folder / "pictures/link.png").symlink_to(secret)
    (folder / "pictures/up").symlink_to(folder.parent)
    url = f"http://127.0.0.1:{port}/secret.png"
    names = [
        *(url, url.removeprefix("http:"), secret.as_uri(), str(secret), "beside.png"),
        *("../secret.png", "pictures/../../secret.png", "pictures/%2e%2e/%2e%2e/secret.png"),
        *("pictures/..%5c..%5csecret.png", "pictures/link.png", "pictures/up/secret.png"),
        *(f"%5c%5c127.0.0.1@{port}%5cshare%5csecret.png", "C:/secret.png", "pictures/a%00.png"),
        *("qrc:/secret.png", ":/secret.png", "lesson:0", "data:image/png;base64,AAAA"),
    ]
    drawings = [
        *(svg(f'<image width="40" height="20" xlink:href="{each}"/>') for each in (secret, url)),
        svg('<image width="40" height="20" href="../../secret.png"/>'),
        svg(f'<use href="{url}#a"/>'),
        svg(f'<rect width="9" height="9" fill="URL( {url} )"/>'),
        svg(f'<rect width="9" height="9" style="fill:u\\72l({url})"/>'),
        svg(f'<style>@im<!-- -->port "{url}";</style>'),
        svg(f'<script>fetch("{url}")</script>'),
        svg(f"<g onload=\"fetch('{url}')\"/>"),
        svg("<text>&e;</text>", f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{url}">]>'),
    ]
    texts = [f"![secret](<{name}>)" for name in names]
    return texts + [add_picture(folder, f"{n}.svg", data) for n, data in enumerate(drawings)]


def defused_texts(folder, port):
    """Texts that are shown, but without whatever they would have loaded."""
    secret = folder.parent / "secret.png"
    url = f"http://127.0.0.1:{port}/secret.png"
    drawing = svg(
        f'<filter id="f"><feImage href="{secret}"/></filter>'
        '<rect width="40" height="20" fill="blue" filter="url(#f)"/>'
        f'<a href="{url}"><text y="9">link</text></a>'
        f'<foreignObject><img xmlns="http://www.w3.org/1999/xhtml" src="{url}"/></foreignObject>',
        f'<?xml-stylesheet href="{url}"?><!DOCTYPE svg SYSTEM "{url}">',
    )
    return [
        f'<img src="{secret}"> <img src="{url}"> <script src="{url}"></script>',
        f'<table background="{secret}"><tr><td>cell</td></tr></table>',
        f"[a link]({url}) and <{url}>",
        f'#image("{secret}") "); image("{secret}"); ("',
        add_picture(folder, "defused.svg", drawing),
    ]
