"""When to give up on a document whose pages keep timing out or crashing."""

from fastexec.pdf.errors import PageTimeout, RenderCrash

_MOST_IN_A_ROW = 3
NOT_TRIED = f"not tried, after {_MOST_IN_A_ROW} timeouts or crashes in a row"
ONLY_THE_COVER = "the document is a portfolio, of which only the cover is drawn"


class FailureCount:
    """One document's timeouts and crashes in a row."""

    def __init__(self) -> None:
        self.in_a_row = 0

    @property
    def tries_left(self) -> int:
        return max(_MOST_IN_A_ROW - self.in_a_row, 0)

    def note(self, outcome: object) -> None:
        if isinstance(outcome, PageTimeout | RenderCrash):
            self.in_a_row += 1
        else:
            self.note_success()

    def note_success(self) -> None:
        """A request has ended without a timeout or crash. Giving up is final all the same."""
        if self.tries_left:
            self.in_a_row = 0
