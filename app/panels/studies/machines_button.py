"""The button that names the machines of a study or a sweep, and adds further ones."""

from functools import partial

from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from app.state.hosts import Hosts
from app.widgets.basic import escape_mnemonics, plain_tooltip
from workbench_core.spec.protocol.whole_runs import THIS_MACHINE

_TIP = (
    "The machine in the Device box takes the timings. Tick further ones to share the whole runs "
    "with it."
)


class MachinesButton(QPushButton):
    """Is hidden while the user has no host."""

    def __init__(self, hosts: Hosts, parent: QWidget) -> None:
        super().__init__(parent)
        self._hosts = hosts
        self.setAccessibleName("Machines")
        self.setToolTip(plain_tooltip(_TIP))
        self.setMenu(QMenu(self))
        self.menu().aboutToShow.connect(self._list_machines)
        hosts.changed.connect(self._redraw)
        self._redraw()

    @property
    def _machines(self) -> tuple[str, ...]:
        return self._hosts.for_studies or (THIS_MACHINE,)

    def _redraw(self) -> None:
        first, *others = self._machines
        text = "On this machine" if first == THIS_MACHINE else f"On {first}"
        if others:
            text += f" and {len(others)} more"
        self.setText(escape_mnemonics(text))
        self.setVisible(bool(self._hosts.by_name))

    def _list_machines(self) -> None:
        menu = self.menu()
        menu.clear()
        for name in (THIS_MACHINE, *self._hosts.by_name):
            is_first = name == self._machines[0]
            text = "This machine" if name == THIS_MACHINE else escape_mnemonics(name)
            action = menu.addAction(f"{text} (in the Device box)" if is_first else text)
            action.setCheckable(True)
            action.setChecked(name in self._machines)
            action.setEnabled(not is_first)
            action.toggled.connect(partial(self._hosts.use_for_studies, name))
