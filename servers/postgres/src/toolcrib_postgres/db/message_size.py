"""A bound on the size of one message, which libpq would otherwise buffer whole and then copy."""

import socket
import sys

from toolcrib_shared import ToolError, size

MAX_MESSAGE_BYTES = 20_000_000
_SOCKET_BUFFER_BYTES = 8 * 2**20
"""At most this much of what has arrived belongs to later messages."""
_TCP_INFO_BYTES_RECEIVED = slice(128, 136)


class MessageTooLargeError(ToolError):
    def __init__(self) -> None:
        super().__init__(
            f"A row, plan line or error message exceeds {size(MAX_MESSAGE_BYTES)}. "
            "Shorten the large value with left() or substr()."
        )


class MessageMeter:
    """Counts the bytes that arrive for one message, since libpq does not report them.

    Linux counts them for a TCP socket. Elsewhere, the bytes that are readable before each read are
    a lower bound, which is close unless the server sends faster than libpq reads.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._peeked_bytes = descriptor, 0
        self._initial_bytes = self._read_kernel_counter()

    def record_readable_bytes(self) -> None:
        borrowed = socket.socket(fileno=self._descriptor)
        try:
            self._peeked_bytes += len(borrowed.recv(_SOCKET_BUFFER_BYTES, socket.MSG_PEEK))
        except OSError:  # libpq reports it on its next read.
            pass
        finally:
            borrowed.detach()

    def check_limit(self) -> None:
        received_bytes = max(self._peeked_bytes, self._read_kernel_counter() - self._initial_bytes)
        if received_bytes > MAX_MESSAGE_BYTES + _SOCKET_BUFFER_BYTES:
            raise MessageTooLargeError

    def _read_kernel_counter(self) -> int:
        if sys.platform != "linux":
            return 0
        borrowed = socket.socket(fileno=self._descriptor)
        try:
            info = borrowed.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)
        except OSError:  # A Unix-domain socket.
            return 0
        finally:
            borrowed.detach()
        return int.from_bytes(info[_TCP_INFO_BYTES_RECEIVED], sys.byteorder)
