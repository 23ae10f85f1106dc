"""The training form."""

from app.document import Document
from app.forms.fields import ChoiceField
from app.forms.option_form import OptionForm, keyed
from app.widgets import ScrollingPanel
from workbench_core.experiment.sections import Header, TrainOptions


class TrainPanel(ScrollingPanel):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.form = OptionForm(document, Header.specs() | keyed("train", TrainOptions.specs()))
        self.column.addWidget(self.form)
        self.column.addStretch()

    def show_devices(self, devices: dict[str, str]) -> None:
        field = self.form.fields["train.device"]
        assert isinstance(field, ChoiceField)
        titles = {name: f"{name}: {hardware}" for name, hardware in devices.items()}
        field.offer({"auto": f"auto ({next(iter(devices))})"} | titles)
