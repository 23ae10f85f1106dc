"""The Device box, which offers this machine's devices and those of the user's hosts."""

from PySide6.QtWidgets import QInputDialog, QToolButton, QVBoxLayout, QWidget

from app.state.service import has_data_on_host
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Link, Note, plain_tooltip
from app.widgets.fields import Field
from workbench_core.errors import InputError
from workbench_core.spec.catalog.options import OptionSpec
from workbench_core.spec.experiment.host_paths import ON_HOST, is_on_host


class DeviceField(Field):
    """The device is an edit of the experiment. The host is not, so the file suits any machine."""

    def __init__(self, spec: OptionSpec, workbench: Workbench) -> None:
        self.choice = Choice(spec.label)
        self.choice.setMinimumWidth(56)  # So that the button fits beside it in a narrow dock.
        super().__init__(spec, self.choice)
        self._hosts = workbench.hosts
        self._value = str(spec.default)
        self._own_devices: dict[str, str] = {}
        self._places: list[tuple[str | None, str]] = []
        """The host and the device of each item."""
        self.manage = QToolButton()
        self.manage.setText("Hosts…")
        self.manage.setToolTip(plain_tooltip("Add or check another machine to train on."))
        self.manage.clicked.connect(self._hosts.dialog_requested)
        self.line.addWidget(self.manage)
        self.choice.activated.connect(self._pick)
        self._hosts.changed.connect(self._redraw)
        workbench.analysis.devices_listed.connect(self._take_own_devices)

    def show_value(self, value: str) -> None:
        self._value = value
        self._redraw()

    def _take_own_devices(self, devices: dict[str, str]) -> None:
        self._own_devices = devices
        self._redraw()

    def _redraw(self) -> None:
        titles = self._titles(None, self._own_devices)
        for host in self._hosts.by_name.values():
            titles |= self._titles(host.name, host.devices)
        self._places = list(titles)
        self.choice.offer(list(titles.values()))
        view = self.choice.view()
        view.setMinimumWidth(view.sizeHintForColumn(0) + 24)  # The box is narrower than its items.
        if (self._hosts.chosen, self._value) in titles:
            self.choice.setCurrentIndex(self._places.index((self._hosts.chosen, self._value)))

    def _titles(
        self, host: str | None, devices: dict[str, str]
    ) -> dict[tuple[str | None, str], str]:
        titles = {"auto": f"auto ({next(iter(devices))})" if devices else "auto"}
        titles |= {device: f"{device}: {hardware}" for device, hardware in devices.items()}
        if host == self._hosts.chosen:
            titles.setdefault(self._value, self._value)
        prefix = f"{host} · " if host else ""
        return {(host, device): prefix + title for device, title in titles.items()}

    def _pick(self, index: int) -> None:
        host, device = self._places[index]
        self._hosts.choose(host)
        self.edited.emit(device)


class HostNote(QWidget):
    """Says what training on the chosen host means for the data. It is hidden without a host."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._hosts = workbench.hosts
        self._document = workbench.document
        self._notices = workbench.notices
        self.dialog: QInputDialog | None = None
        self.text = Note()
        self.use_its_data = Link("Name a folder or a file that lies on the host")
        self.use_its_data.activated.connect(self._ask_for_path)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 4)
        column.setSpacing(2)
        column.addWidget(self.text)
        column.addWidget(self.use_its_data)
        self._hosts.changed.connect(self._redraw)
        self._document.changed.connect(self._redraw)
        self.hide()

    def _redraw(self) -> None:
        host = self._hosts.by_name.get(self._hosts.chosen or "")
        self.setVisible(host is not None)
        if host is None:
            return
        data = self._document.experiment.data
        if host.problem:
            self.text.say(host.problem, "error")
        elif host.activity:
            self.text.say(f"{host.activity}…", "muted")
        elif has_data_on_host(self._document.experiment):
            self.text.say(f"Trains on {host.name}, where the data lies.", "muted")
        elif data.is_built_in:
            self.text.say(f"Trains on {host.name}.", "muted")
        else:
            self.text.say(f"Trains on {host.name}. The data is copied there once.", "muted")
        self.use_its_data.say(f"Use data that lies on {host.name}…", "answer")

    def _ask_for_path(self) -> None:
        self.dialog = dialog = QInputDialog(self)
        dialog.setWindowTitle("Data on the host")
        dialog.setLabelText("The full path of the folder or the file on the host:")
        dialog.textValueSelected.connect(self._use_path)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _use_path(self, path: str) -> None:
        if not path.strip():
            return
        try:
            source = ON_HOST + path.strip().removeprefix(ON_HOST)
            if not is_on_host(source):
                raise InputError(f"{path} is not a full path. Begin it with / or ~/.")
            self._document.edit({"data.source": source}, "change of data")
        except InputError as error:
            self._notices.say(str(error))
