"""The crashing program of the end-to-end tests, and the developer's steps on it."""

import re
import subprocess
import sys

from toolcrib_shared.testing import build_minimal_env

PROGRAM = {
    "main.py": """\
import sentry_sdk

from pricing import total

sentry_sdk.init(release="shop@1.0.0", auto_enabling_integrations=False, shutdown_timeout=60)
print(total([{"cents": 500, "discount": 100}, {"cents": 250}]))
""",
    "pricing.py": """\
def price(item):
    return item["cents"] - item["discount"]


def total(cart):
    try:
        return sum(map(price, cart))
    except KeyError as error:
        raise ValueError("bad cart") from error
""",
}


def extract_groups(pattern, result):
    match = re.search(pattern, result, re.M)
    assert match, f"{pattern} is not in:\n{result}"
    return match.groups() if len(match.groups()) > 1 else match[1]


def run_git(directory, *arguments):
    subprocess.run(["git", *arguments], cwd=directory, env=build_minimal_env(), check=True)


def run_program(directory, dsn):
    command, env = [sys.executable, "-B", "main.py"], build_minimal_env({"SENTRY_DSN": dsn})
    return subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True)


def push_program(clone_url, directory):
    run_git(directory.parent, "clone", "-q", clone_url, directory.name)
    for name, text in PROGRAM.items():
        (directory / name).write_bytes(text.encode())
    run_git(directory, "add", ".")
    run_git(directory, "commit", "-qm", "Add up a cart")
    run_git(directory, "push", "-q")
