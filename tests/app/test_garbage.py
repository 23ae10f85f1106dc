"""While a lesson is played or written, only the main thread collects garbage."""

import gc

from PySide6.QtCore import QObject


def test_it_lasts_until_the_last_page_that_needs_it_is_hidden(workbench):
    collector = workbench.races.collector
    editor, player = QObject(), QObject()
    usual = gc.get_threshold()
    collector.start(editor)
    collector.start(player)
    collector.stop(editor)
    assert gc.get_threshold()[0] == 0
    collector.stop(player)
    assert gc.get_threshold() == usual
