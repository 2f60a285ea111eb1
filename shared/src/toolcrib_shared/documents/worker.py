"""The worker process, which runs pickled calls from stdin and returns the results on stdout."""

import faulthandler
import gc
import os
import pickle
import signal
import warnings

from ..errors import ToolError

_EXIT_GRACE_SECONDS = 5


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    gc.disable()  # Collections during a call would rescan millions of new cells.
    requests, responses = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library that prints must not corrupt the responses.
    while requests.peek(1):
        timeout_seconds, function, arguments = pickle.load(requests)
        # This watchdog needs no GIL, so it also ends an orphan that is stuck in native code.
        faulthandler.dump_traceback_later(timeout_seconds + _EXIT_GRACE_SECONDS, exit=True)
        try:
            response = ("result", function(*arguments))
        except ToolError as error:
            response = ("tool_error", (str(error), error.code))
        except MemoryError:
            response = ("memory_error", None)
        except BaseException as error:  # A Rust panic is not an Exception.
            response = ("parse_error", str(error) or type(error).__name__)
        pickle.dump(response, responses, pickle.HIGHEST_PROTOCOL)
        responses.flush()
        faulthandler.cancel_dump_traceback_later()
        del arguments, response
        gc.collect()


if __name__ == "__main__":
    main()
