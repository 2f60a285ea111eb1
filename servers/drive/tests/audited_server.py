"""Runs the server's command, and logs its connections, subprocesses and imports.

Usage: audited_server.py LOG PORT ARGUMENT... Any address but that port of 127.0.0.1 is rejected
before it is resolved or connected to.
"""

import importlib
import os
import sys

_, log, port, *arguments = sys.argv
log_descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
_DNS_EVENTS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")


def audit_event(event, details):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        address = details[1]
    elif event in _DNS_EVENTS:
        address = (os.fsdecode(details[0]), *details[1:2])
    elif event == "subprocess.Popen":
        address = details[1]
    else:
        if event == "import" and details[0] in ("googleapiclient", "google.auth", "httpx"):
            os.write(log_descriptor, f"import {details[0]}\n".encode())
        return
    os.write(log_descriptor, f"contact {address}\n".encode())
    if address != ("127.0.0.1", int(port)):
        raise PermissionError(f"refused: {address}")


sys.addaudithook(audit_event)
sys.argv[1:] = arguments
importlib.import_module("toolcrib_drive").SERVER.main()
