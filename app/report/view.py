"""What `explain` gives to Python: text in a terminal, and a page in a notebook."""

from dataclasses import dataclass
from typing import Any

from raspwire.compiler.graph.program import Frame, ParameterValues
from raspwire.report.explanation import Explanation
from raspwire.report.page import design_fragment, page
from raspwire.report.text import as_text


@dataclass(frozen=True, repr=False)
class Report:
    _explanation: Explanation
    _frame: Frame | None
    _parameters: ParameterValues | None

    def to_json(self) -> dict[str, Any]:
        """The fields of `explain --json`."""
        return self._explanation.to_json()

    def to_html(self) -> str:
        """The page of `explain --html`."""
        return page(self._explanation, self._frame, self._parameters)

    def __repr__(self) -> str:
        return as_text(self._explanation)

    def _repr_html_(self) -> str:
        return design_fragment(self._explanation, self._frame, self._parameters)
