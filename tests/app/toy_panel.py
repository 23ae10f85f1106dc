"""A whole panel in one module, as docs/window.md describes adding one."""

from app.widgets.basic import Note


class SeedPanel(Note):
    def __init__(self, workbench):
        super().__init__()
        self._document = workbench.document
        workbench.document.changed.connect(self._redraw)
        self._redraw()

    def set_theme(self, theme):
        self.theme = theme

    def _redraw(self):
        self.say(f"The seed is {self._document.experiment.seed}.")
