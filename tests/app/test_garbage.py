"""While the window is open, garbage is collected on the main thread alone."""

import gc
import threading
import weakref


class Cycle:
    def __init__(self):
        self.itself = self


def test_garbage_that_another_thread_makes_is_collected_on_the_main_one(qtbot, headless):
    collected_on = []

    def make_garbage():
        for _ in range(20_000):
            weakref.finalize(Cycle(), lambda: collected_on.append(threading.current_thread()))

    thread = threading.Thread(target=make_garbage)
    thread.start()
    thread.join()
    qtbot.waitUntil(lambda: len(collected_on) == 20_000)
    assert set(collected_on) == {threading.main_thread()}
    headless.shut_down()
    assert gc.get_threshold()[0] > 0
