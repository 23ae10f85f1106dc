"""Chooses from menus by the words that a user reads."""


def trigger(menu, text):
    (action,) = [each for each in menu.actions() if each.text().replace("&", "") == text]
    assert action.isEnabled()
    action.trigger()
