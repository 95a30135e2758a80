"""The progress bar of a long compile or run."""

import sys

_WIDTH = 30
# Work that is done sooner shows no bar.
_DELAY_SECONDS = 0.5


class Bar:
    """Shows itself if it is `forced`, or else on a terminal only."""

    def __init__(self, forced: bool) -> None:
        self.forced, self.shown = forced, 0

    def _write(self, text: str) -> None:
        sys.stderr.write(text)
        sys.stderr.flush()

    def show(self, activity: str, seconds: float, fraction: float | None) -> None:
        if seconds < _DELAY_SECONDS or sys.stderr is None or not (self.forced or sys.stderr.isatty()):
            return
        if fraction is None:
            line = (
                f"{activity} [{'###'.rjust(3 + int(seconds * 10) % (_WIDTH - 2)):<{_WIDTH}}] {seconds:.0f} s"
            )
        else:
            line = f"{activity} [{'#' * int(fraction * _WIDTH):<{_WIDTH}}] {fraction:.0%} {seconds:.0f} s"
        self._write(f"\r{line:<{self.shown}}")
        self.shown = len(line)

    def clear(self) -> None:
        if self.shown:
            self._write(f"\r{'':<{self.shown}}\r")
            self.shown = 0
