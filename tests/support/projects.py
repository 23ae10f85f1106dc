"""Writes small Python projects, as users would bring them."""


def write_files(folder, files):
    """Writes each text to its path in `folder`, and returns the folder."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
