"""What the scripts in load/ and .ci/ share: processes, a client of the shop, and the verdict."""

import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

LOAD = Path(__file__).resolve().parent.parent
ROOT = LOAD.parent

ALL_IS_WELL, PROMISE_BROKEN, NO_ANSWER = 0, 1, 2


class CannotRun(Exception):
    """Nothing was proved or measured. The message names the cause."""


def exit_status(work: Callable[[], int]) -> int:
    """Python exits with 1 on an exception, which here would claim an oversell."""
    try:
        return work()
    except (CannotRun, OSError) as cause:
        print(f"error: {cause}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    return NO_ANSWER


def run_script(main: Callable[[], int]) -> NoReturn:
    """Ends by an exception on a signal too, so that every process that was started is stopped."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(NO_ANSWER))
    sys.exit(exit_status(main))


def positive(text: str) -> int:
    """An argument that counts something."""
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number
