"""A fake `docker run` that validates the options, then runs the server's own command.

That is equivalent on Linux, where each bind mount's target equals its source.
"""

import argparse
import csv
import os
import sys

if sys.argv[1] == "info":
    print(os.environ.get("FAKE_DOCKER_INFO", "{}"))
    sys.exit()

parser = argparse.ArgumentParser(allow_abbrev=False)
for switch in ("-i", "--rm", "--read-only"):
    parser.add_argument(switch, action="store_true", required=True)
for flag in (
    *("pull", "tmpfs", "cap-drop", "security-opt", "add-host"),
    *("user", "mount", "env", "network"),
):
    parser.add_argument(f"--{flag}", action="append", default=[])
parser.add_argument("image")
parser.add_argument("arguments", nargs=argparse.REMAINDER)
run = parser.parse_args(sys.argv[2:])

for fields in csv.reader(run.mount):
    mount = dict(field.partition("=")[::2] for field in fields)
    if mount["type"] == "bind" and not os.path.exists(mount["source"]):
        sys.exit(f"docker: bind source path does not exist: {mount['source']}")
command = os.path.join(os.path.dirname(sys.executable), run.image)
if not os.path.exists(command):
    sys.exit(f"docker: No such image: {run.image}")
os.execve(command, [command, *run.arguments], dict(pair.split("=", 1) for pair in run.env))
