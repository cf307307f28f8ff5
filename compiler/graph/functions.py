"""What a front end may put round the function of a CALL, and lowering can still trace."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class OnNumpyScalars:
    """Gives the function what an element of an array would be. What NumPy warns of, fails."""

    function: Callable[..., object]

    def __call__(self, *values: object) -> object:
        with np.errstate(all="raise", under="ignore"):
            return self.function(*(np.array(value)[()] for value in values))


@dataclass(frozen=True)
class Accessors:
    """An argument whose subscripts are calls."""

    read: Callable[[Any], Any]
    write: Callable[[Any, Any], None]

    def __getitem__(self, key: Any) -> Any:
        return self.read(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.write(key, value)
