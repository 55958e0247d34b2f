"""A spinner on the terminal, once work has taken a second."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from irkit.dialects.errors import printable

_PATIENCE_SECONDS = 1.0


@contextmanager
def progress(activity: str, *, enabled: bool = True) -> Iterator[None]:
    if not enabled or not sys.stderr.isatty():
        yield
        return
    with ExitStack() as shown:

        def show() -> None:
            from rich.console import Console
            from rich.live import Live
            from rich.spinner import Spinner
            from rich.text import Text

            spinner, console = Spinner("dots", Text(printable(activity))), Console(stderr=True)
            shown.enter_context(
                Live(spinner, console=console, transient=True, redirect_stdout=False)
            )

        timer = threading.Timer(_PATIENCE_SECONDS, show)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
