"""Maven Surefire and Failsafe, and Gradle."""

import re
from collections.abc import Iterator

from ..failures import Failure, StepOutput, take_until

_MAVEN_TEST = re.compile(
    r"(?:\[ERROR\] )?(?!\[ERROR\]|Tests run:)(.+?) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!"
)
_GRADLE_TEST = re.compile(r"(?!> )(\S.* > .+) FAILED$")
_MESSAGE_END = re.compile(r"\s+at \S+\(|\[(INFO|ERROR|WARNING)\]")
_UNINDENTED = re.compile(r"\S")
_FRAME = re.compile(r"\s+at \S+\((([\w$]+)\.\w+:\d+)\)")


def iter_jvm_failures(output: StepOutput) -> Iterator[Failure]:
    for line in output.iter_matches("<<< ", " FAILED"):
        if match := _MAVEN_TEST.match(line.text):
            following = output.read_after(line.number)
        elif match := _GRADLE_TEST.match(line.text):
            following = take_until(_UNINDENTED, output.read_after(line.number))
        else:
            continue
        frames = filter(None, map(_FRAME.match, following))
        location = next((frame[1] for frame in frames if frame[2] in match[1]), "")
        yield Failure(line.number, match[1], take_until(_MESSAGE_END, following), location)
