"""Lists the user's hosts, adds and removes them, and shows what a host's doctor finds."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from app.state.hosts import Host
from app.state.workbench import Workbench
from app.widgets.basic import Note, ScrollingPanel, plain_tooltip
from app.widgets.check_list import CheckList
from app.widgets.progress import ProgressRow
from app.widgets.table_view import TableView
from workbench_core.errors import InputError
from workbench_core.spec.experiment.formatting import describe_bytes

_ABOUT = (
    "A host is a machine that has Trickbench, and that ssh reaches without a password. Those in "
    "your ssh configuration are listed already."
)
_NO_HOSTS = "There is no host yet. Type the name that you give to ssh, and press Add."
_NOT_CHECKED = "Check this host to run its doctor, and to list its GPUs with their free memory."


class HostsDialog(QDialog):
    """A view of `Workbench.hosts`. A check goes on when it is closed."""

    def __init__(self, workbench: Workbench, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Hosts")
        self._workbench = workbench
        self._hosts = hosts = workbench.hosts
        self._wanted = hosts.chosen
        """The host to select once it is in the list."""
        self.list = QListWidget()
        self.list.setAccessibleName("Hosts")
        self.list.setFixedWidth(190)
        self.list.currentRowChanged.connect(self._show_host)
        middle = QHBoxLayout()
        middle.addWidget(self.list)
        middle.addLayout(self._make_details(), 1)
        self.complaint = Note(tone="error")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.addWidget(Note(_ABOUT))
        column.addLayout(self._make_form())
        column.addWidget(self.complaint)
        column.addLayout(middle, 1)
        column.addWidget(buttons)
        self.add.setDefault(True)
        self.resize(900, min(parent.height() - 80, 680))
        self.finished.connect(self.deleteLater)
        hosts.changed.connect(self._show_list)
        self._show_list()
        hosts.refresh()

    @property
    def host(self) -> Host | None:
        """The one that is selected."""
        item = self.list.currentItem()
        return self._hosts.by_name.get(item.text()) if item else None

    def _make_form(self) -> QFormLayout:
        self.name = QLineEdit(placeholderText="Such as ada@gpu.example.org")
        self.name.setAccessibleName("Name of a new host")
        self.program = QLineEdit(placeholderText="Path of trickbench there, if not on its PATH")
        self.program.setAccessibleName("Path of trickbench on the new host")
        self.add = QPushButton("Add")
        self.add.setToolTip(plain_tooltip("Adding a listed host again changes its path."))
        self.add.clicked.connect(self._add)
        line = QHBoxLayout()
        line.addWidget(self.name, 2)
        line.addWidget(self.program, 3)
        line.addWidget(self.add)
        form = QFormLayout()
        form.addRow("New host", line)
        return form

    def _make_details(self) -> QVBoxLayout:
        self.check = QPushButton("Check this host")
        self.choose = QPushButton("Train on this host")
        self.remove = QPushButton("Remove")
        head = QHBoxLayout()
        for button, act in (
            (self.check, self._hosts.check),
            (self.choose, self._workbench.use_host),
            (self.remove, self._hosts.remove),
        ):
            button.setAutoDefault(False)
            button.clicked.connect(lambda _=False, act=act: self.host and act(self.host.name))
            head.addWidget(button)
        head.addStretch()
        self.progress = ProgressRow(lambda: self._hosts.cancel(self.list.currentItem().text()))
        self.origin = Note()
        self.summary = Note()
        self.devices = TableView("Devices of the host")
        self.devices.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.checks = CheckList()
        panel = ScrollingPanel()
        for widget in (self.origin, self.progress, self.summary, self.devices, self.checks):
            panel.column.addWidget(widget)
        panel.column.addStretch()
        column = QVBoxLayout()
        column.addLayout(head)
        column.addWidget(panel, 1)
        return column

    def _add(self) -> None:
        name = self.name.text().strip()
        try:
            self._hosts.add(name, self.program.text().strip())
        except InputError as error:
            self.complaint.say(str(error))
        else:
            self._wanted = name
            self.name.clear()
            self.program.clear()

    def _show_list(self) -> None:
        self.complaint.say(self._hosts.problem)
        names = list(self._hosts.by_name)
        if names != [self.list.item(row).text() for row in range(self.list.count())]:
            self.list.clear()
            self.list.addItems(names)
            self.list.setCurrentRow(0)
        if self._wanted in names:
            self.list.setCurrentRow(names.index(self._wanted))
            self._wanted = None
        self._show_host()

    def _show_host(self) -> None:
        host = self.host
        self.check.setEnabled(host is not None)
        self.choose.setEnabled(host is not None and host.name != self._hosts.chosen)
        self.remove.setEnabled(host is not None and host.is_added)
        self.origin.say(self._describe(host) if host else _NO_HOSTS)
        if host and host.activity:
            self.progress.report(host.activity, 0, 0)
            self.progress.show()
        else:
            self.progress.end()
        report = host.report if host else None
        self.checks.show_checks(report.checks if report else [])
        rows = [
            [each.device, each.name, _size(each.free_bytes), _size(each.total_bytes)]
            for each in (report.devices if report else [])
        ]
        self.devices.show_rows(("Device", "Hardware", "Free memory", "Total memory"), rows)
        self.devices.fit()
        self.devices.setVisible(bool(rows))
        self._show_summary(host)

    def _describe(self, host: Host) -> str:
        text = f"{host.name} is in your ssh configuration."
        if host.is_added:
            text = f"You added {host.name}."
        if host.program:
            text += f" Its Trickbench is {host.program}."
        if host.name == self._hosts.chosen:
            text += " Train uses it."
        return text

    def _show_summary(self, host: Host | None) -> None:
        if host is None or host.activity:
            self.summary.say("")
        elif host.problem:
            self.summary.say(host.problem, "error")
        elif host.report is None:
            self.summary.say(_NOT_CHECKED, "muted")
        elif self.checks.failed:
            self.summary.say(f"Needs fixing: {', '.join(self.checks.failed)}.", "error")
        else:
            self.summary.say(f"Trickbench works on {host.name}.", "good")


def _size(size: int | None) -> str:
    return "" if size is None else describe_bytes(size)
