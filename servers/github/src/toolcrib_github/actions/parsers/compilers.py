"""Errors from GCC, Clang, javac, kotlinc, rustc, Go, tsc, the .NET compilers and mypy."""

import re
from collections.abc import Iterator

from ..failures import Failure, StepOutput

_KEYWORDS = (" error ", "error:", "error[", "[ERROR]", ".kt", ".go:", "undefined reference")
_ERROR = re.compile(
    r"\s*\S+?(?::\d+(?::\d+)?|\(\d+,\d+\))(?::| -) (?:fatal )?error\b"
    r"|\[ERROR\] \S+:\[\d+,\d+\] "
    r"|e: \S+\.kts?:"
    r"|(?:vet: )?\S+\.go:\d+:\d+: "
    r"|.*: undefined reference to "
)
_RUST_ERROR = re.compile(r"error(?:\[E\d+\])?: ")
_RUST_LOCATION = re.compile(r"\s*--> (.+)")
_RUST_LABEL = re.compile(r"\s*\|\s+\^+ (.+)")
_JAVAC_SYMBOL = re.compile(r"(?:\[ERROR\])?\s+(symbol: .*)")


def iter_compiler_errors(output: StepOutput) -> Iterator[Failure]:
    for line in output.iter_matches(*_KEYWORDS):
        if _ERROR.match(line.text):
            following = output.read_after(line.number, 3) if "symbol" in line.text else []
            symbols = [match[1] for match in map(_JAVAC_SYMBOL.match, following) if match]
            yield Failure(line.number, line.text, symbols[:1])
        elif _RUST_ERROR.match(line.text):
            following = output.read_after(line.number, 8)
            if following and (location := _RUST_LOCATION.match(following[0])):
                labels = [match[1] for match in map(_RUST_LABEL.match, following) if match]
                yield Failure(line.number, line.text, labels[:1], location[1])
