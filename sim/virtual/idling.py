"""What a virtual board's bench does while the host is silent."""

import time

from cocotb.triggers import Timer

_SECONDS_BETWEEN_LOOKS = 0.002


class Idling:
    """Lets the board run for as many clocks as take a moment of real time, whatever its size and
    its simulator, so that neither the host nor a long computation waits for the bench."""

    def __init__(self, least_ps: int) -> None:
        self._least_ps = self._ps = least_ps

    async def wait(self) -> None:
        start = time.monotonic()
        await Timer(self._ps, "ps")
        was_brief = time.monotonic() - start < _SECONDS_BETWEEN_LOOKS
        self._ps = 2 * self._ps if was_brief else max(self._least_ps, self._ps // 2)
