"""Which samples the sample browser is on, and the page of them that the service has sent."""

import math
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from app.state.document import Document
from app.state.reading import DataReading
from app.state.service import ServiceClient
from workbench_core.errors import TrickbenchError
from workbench_core.spec.protocol.data import DataSummary
from workbench_core.spec.protocol.samples import SamplePage, SamplePageRequest

PAGE_SIZE = 48
_LARGE_SIDE = 1024
_MOST_CELLS_OF_ONE = 5000


class SamplePages(QObject):
    """Asks for one page at a time. A newer request replaces the one that is unanswered."""

    changed = Signal()
    enlarged = Signal(object)
    """A `SamplePage` of one sample in full, in answer to `enlarge`."""

    def __init__(self, document: Document, service: ServiceClient, reading: DataReading) -> None:
        super().__init__(document)
        self.page: SamplePage | None = None
        """None until a page of the data, as it is now read and filtered, has arrived."""
        self.error: TrickbenchError | None = None
        self.number = 0
        """The page that is wanted, counted from 0."""
        self.split: str | None = None
        self.class_name: str | None = None
        self._document = document
        self._service = service
        self._reading = reading
        self._summary: DataSummary | None = None
        self._source = document.experiment.data.source
        self._is_watched = False
        reading.changed.connect(self._on_reading)

    @property
    def count(self) -> int:
        """The number of pages."""
        return max(math.ceil(self.page.total / PAGE_SIZE), 1) if self.page else 1

    def watch(self, is_watched: bool) -> None:
        """Nothing is fetched while no view is open."""
        self._is_watched = is_watched
        if self.page is None:
            self._fetch()

    def go_to(self, number: int) -> None:
        number = min(max(number, 0), self.count - 1)
        if self.page is not None and number != self.number:
            self.number = number
            self._fetch()

    def filter(self, split: str | None, class_name: str | None) -> None:
        self.split, self.class_name, self.number = split, class_name, 0
        self._start_again()

    def enlarge(self, position: int) -> None:
        """Fetch the sample at this position among those that pass the filter."""
        if self.page is not None and 0 <= position < self.page.total:
            request = replace(
                self._request(),
                page=position,
                page_size=1,
                longest_side=_LARGE_SIDE,
                most_cells=_MOST_CELLS_OF_ONE,
                with_originals=True,
            )
            self._service.ask(request, self._on_enlarged)

    def stop_enlarging(self) -> None:
        self._service.withdraw(SamplePageRequest, self._on_enlarged)

    def _request(self) -> SamplePageRequest:
        assert self._summary is not None
        name = self.class_name
        class_index = None if name is None else self._summary.classes.index(name)
        experiment = self._document.experiment
        return SamplePageRequest(experiment, self.number, PAGE_SIZE, self.split, class_index)

    def _fetch(self) -> None:
        if self._is_watched and self._summary is not None:
            self._service.ask(self._request(), self._on_page)

    def _start_again(self) -> None:
        self._service.withdraw(SamplePageRequest, self._on_page)
        self.stop_enlarging()
        self.page = self.error = None
        self._fetch()
        self.changed.emit()

    def _on_reading(self) -> None:
        summary = self._reading.summary
        if summary is self._summary:
            return
        is_as_before = summary == self._summary
        self._summary = summary
        if is_as_before and self._is_watched:
            self._fetch()  # A file may have been mended, but the page can stay meanwhile.
            return
        if summary is not None:
            self._keep_what_applies(summary)
        self._start_again()

    def _keep_what_applies(self, summary: DataSummary) -> None:
        """After a correction, the browser stays where it was, so that its effect can be seen."""
        source = self._document.experiment.data.source
        if source != self._source:
            self._source = source
            self.split, self.class_name, self.number = None, None, 0
        if self.split is not None and not summary.samples[self.split]:
            self.split = None
        if self.class_name not in summary.classes:
            self.class_name = None

    def _on_page(self, reply: SamplePage | TrickbenchError) -> None:
        if isinstance(reply, TrickbenchError):
            self.page, self.error = None, reply
        elif reply == self.page:
            return
        else:
            self.page, self.error = reply, None
            self.number = reply.start // PAGE_SIZE
        self.changed.emit()

    def _on_enlarged(self, reply: SamplePage | TrickbenchError) -> None:
        if isinstance(reply, TrickbenchError):
            self._on_page(reply)
        elif reply.samples:
            self.enlarged.emit(reply)
