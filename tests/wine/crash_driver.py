"""Applies a change set to DIRECTORY and exits abruptly after its Nth mutation, without `fork`."""

import itertools
import os
import sys
from functools import partial

from toolcrib_shared.files import ChangeSet, Gate, Writer


def main(directory, fatal_call):
    gate, changes = Gate([directory]), ChangeSet("Mixed")

    def resolve_path(name):
        return gate.resolve(name, write=True, follow=False)

    changes.write(resolve_path("edited"), b"new", expected=b"edited")
    changes.write(resolve_path("made/file"), b"created", expected=None)
    changes.delete(resolve_path("deleted"))
    changes.move(resolve_path("dir"), resolve_path("moved"))
    calls = itertools.count(1)

    def call_then_exit(function, *arguments, **keywords):
        function(*arguments, **keywords)
        if next(calls) == int(fatal_call):
            os._exit(0)

    for name in ("replace", "fsync", "unlink"):  # On Windows, a file is written in place.
        setattr(os, name, partial(call_then_exit, getattr(os, name)))
    Writer(gate).apply(changes)
    print("finished")


if __name__ == "__main__":
    main(*sys.argv[1:])
