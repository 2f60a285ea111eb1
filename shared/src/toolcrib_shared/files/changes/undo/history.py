"""The undo history: one record for each change, with the content that the change replaced.

Format 2: `state/changes/SERIAL.CHANGE_ID.PATH_KEY.change` is a line of JSON, followed by the saved
content of each step. PATH_KEY is a digest of the path, or `set` if the change has several paths.
The record is first written as the journal of an operation, and renaming it commits the change.
`NAME.reverted` lists the steps that were undone individually. `*.undone` is the record of an undo.

Format 1, which is only read: `state/history/PATH_KEY/SERIAL.version` is a line of JSON, followed
by the previous content of one file.
"""

import hashlib
import heapq
import json
import os
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ....cancellation import checkpoint
from ....errors import ToolError
from ....folders import get_app_dir, private_folder
from ...errors import StateDirectoryError
from ..directory_identity import are_same_directories
from ..steps import ANY_CONTENT, Step

MAX_AGE_SECONDS = 30 * 24 * 3600
MAX_TOTAL_BYTES = 1_000_000_000
_FORMAT = 2
_PRUNE_INTERVAL_BYTES = MAX_TOTAL_BYTES // 20
_PRUNE_INTERVAL_SECONDS = 3600
_RECENT_SECONDS = 3600
_SET_KEY = "set"
_STEP_FIELDS = ("kind", "path", "destination", "digest", "mode", "offset", "is_existing")


@dataclass
class Record:
    description: str
    steps: list[Step]
    directory_ids: dict[str, str] = field(default_factory=dict)
    change_id: str = field(default_factory=lambda: os.urandom(5).hex())
    serial: int = 0
    """The time in nanoseconds, increased if necessary to follow the previous record."""
    is_undo: bool = False
    file: Path | None = None
    reverted_steps: set[int] = field(default_factory=set)

    @property
    def paths(self) -> list[str]:
        """The paths that the change affects, without the parent directories that it created."""
        steps = (step for step in self.steps if not step.kind.endswith("_directory"))
        return list(dict.fromkeys(path for step in steps for path in step.paths))

    def is_from_this_directory(self) -> bool:
        """Return False if the paths have since come to refer to other directories."""
        if self.directory_ids or self.steps[0].kind != "delete":
            return are_same_directories(self.directory_ids)
        # Format 1 has no identity, but a deletion updated the ctime of its parent directory.
        for parent in Path(self.steps[0].path).parents:
            with suppress(OSError):
                info = parent.stat()
                return max(info.st_ctime_ns, info.st_mtime_ns) > self.serial - 3 * 10**9
        return False


class RecordFile(NamedTuple):
    serial: int
    change_id: str
    path_key: str
    path: str


def compute_path_key(path: str) -> str:
    return hashlib.sha256(os.fsencode(os.path.normcase(path))).hexdigest()[:32]


def read_record(file: Path, *, with_content: bool) -> Record | None:
    """Return None if the file was evicted, or is incomplete because its writer crashed."""
    try:
        with open(file, "rb") as stream:
            header = json.loads(stream.readline())
            if header["format"] == 1:
                return _parse_format_1(file, header, stream.read() if with_content else None)
            if header["format"] != _FORMAT:
                raise ToolError("A newer toolcrib saved this change. Upgrade to undo it.")
            steps = [Step(**fields) for fields in header["steps"]]
            for step, byte_count in zip(steps, header["sizes"], strict=True):
                if with_content and byte_count is not None:
                    step.saved_content = stream.read(byte_count)
                    if len(step.saved_content) != byte_count:
                        return None
    except (FileNotFoundError, ValueError):
        return None
    fields = ("directory_ids", "change_id", "serial", "is_undo")
    record = Record(header["description"], steps, file=file, **{f: header[f] for f in fields})
    with suppress(FileNotFoundError):
        record.reverted_steps = set(map(int, file.with_suffix(".reverted").read_text().split()))
    return record


def _parse_format_1(file: Path, header: dict[str, Any], content: bytes | None) -> Record:
    digest = ANY_CONTENT if file.with_suffix(".unfinished").exists() else header["after"]
    step = Step(
        "write" if digest else "delete",
        header["path"],
        saved_content=content if header["existed"] else None,
        digest=digest,
        mode=header["mode"],
        is_existing=header["existed"],
    )
    change_id = _derive_change_id(file.parent.name, file.stem)
    description = "Write" if digest else "Delete"
    return Record(description, [step], change_id=change_id, serial=int(file.stem), file=file)


def _derive_change_id(path_key: str, serial: str) -> str:
    return hashlib.sha256(f"{path_key}/{serial}".encode()).hexdigest()[:10]


class UndoHistory:
    """The caller holds the locks of the paths whose records it changes."""

    def __init__(self) -> None:
        self._saved_bytes = 0

    def write_journal(self, record: Record, journal_path: Path) -> None:
        """Store `record` durably at `journal_path`, before any file changes."""
        contents = [step.saved_content for step in record.steps]
        try:
            directory = private_folder("state", "changes")
            self._prune_if_due(directory, sum(len(content or b"") for content in contents))
            record.serial = _allocate_serial(directory)
            header = {
                "format": _FORMAT,
                "change_id": record.change_id,
                "serial": record.serial,
                "description": record.description,
                "is_undo": record.is_undo,
                "directory_ids": record.directory_ids,
                "steps": [{f: getattr(step, f) for f in _STEP_FIELDS} for step in record.steps],
                "sizes": [None if content is None else len(content) for content in contents],
            }
            with open(journal_path, "wb", opener=_open_private) as journal:
                journal.write(json.dumps(header).encode() + b"\n")
                journal.writelines(content for content in contents if content)
                journal.flush()
                os.fsync(journal.fileno())
        except OSError as error:
            journal_path.unlink(missing_ok=True)
            raise StateDirectoryError(error) from None

    def commit_journal(self, record: Record, journal_path: Path, *, is_undoable: bool) -> None:
        paths = record.paths
        path_key = compute_path_key(paths[0]) if len(paths) == 1 else _SET_KEY
        suffix = "change" if is_undoable else "undone"
        name = f"{record.serial:020}.{record.change_id}.{path_key}.{suffix}"
        os.replace(journal_path, journal_path.parent.with_name("changes") / name)

    def iter_records(self, *, path: str = "", change_id: str = "") -> Iterator[Record]:
        """Yield records without their content, newest first. `path` filters approximately."""
        path_keys = (compute_path_key(path), _SET_KEY)
        for file in sorted(_iter_record_files((".change", ".version")), reverse=True):
            if (not path or file.path_key in path_keys) and change_id in ("", file.change_id):
                checkpoint()
                if record := read_record(Path(file.path), with_content=False):
                    yield record

    def mark_reverted(self, record: Record, step_indexes: Iterable[int]) -> None:
        """Exclude steps from later undos, and remove the record once no step is left."""
        assert record.file
        reverted_steps = record.reverted_steps | set(step_indexes)
        if len(reverted_steps) == len(record.steps):
            _remove_record(record.file)
        else:
            # On a full disk the steps stay listed, and a later undo finds them already reverted.
            with suppress(OSError):
                record.file.with_suffix(".reverted").write_text(" ".join(map(str, reverted_steps)))

    def _prune_if_due(self, directory: Path, incoming_bytes: int) -> None:
        timestamp_file = directory / "pruned"
        self._saved_bytes += incoming_bytes
        with suppress(FileNotFoundError):
            is_recent = time.time() - timestamp_file.stat().st_mtime < _PRUNE_INTERVAL_SECONDS
            if is_recent and self._saved_bytes < _PRUNE_INTERVAL_BYTES:
                return
        self._saved_bytes = 0
        timestamp_file.touch()
        _prune_records(MAX_TOTAL_BYTES - incoming_bytes)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _allocate_serial(directory: Path) -> int:
    """Return the time, or the last serial plus one if the clock was set back."""
    with open(_open_private(str(directory / "serial"), os.O_RDWR | os.O_CREAT), "r+b") as file:
        last_serial = file.read()
        serial = max(time.time_ns(), int(last_serial) + 1 if last_serial.isdigit() else 0)
        file.seek(0)
        file.write(b"%020d" % serial)
    return serial


def _list_names(directory: str) -> list[str]:
    try:
        return os.listdir(directory)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _iter_record_files(suffixes: tuple[str, ...]) -> Iterator[RecordFile]:
    changes, history = (os.path.join(get_app_dir("state"), name) for name in ("changes", "history"))
    for name in _list_names(changes):
        if name.endswith(suffixes) and name.count(".") == 3 and name[:20].isdigit():
            serial, change_id, path_key, _ = name.split(".")
            yield RecordFile(int(serial), change_id, path_key, changes + os.sep + name)
    for path_key in _list_names(history):
        for name in _list_names(os.path.join(history, path_key)):
            if name.endswith(suffixes) and (serial := name.partition(".")[0]).isdigit():
                change_id = _derive_change_id(path_key, serial)
                path = os.path.join(history, path_key, name)
                yield RecordFile(int(serial), change_id, path_key, path)


def _remove_record(file: Path) -> None:
    for path in (file, file.with_suffix(".reverted"), file.with_suffix(".unfinished")):
        path.unlink(missing_ok=True)
    if file.parent.name != "changes":
        with suppress(OSError):
            file.parent.rmdir()


def _prune_records(max_bytes: int) -> None:
    """Remove expired records, then the oldest record of the path that uses the most space.

    Many versions of one large file therefore never evict the only version of a small one. The
    latest version of a path goes last if it is recent, since it is the most likely to be undone.
    """
    now = time.time()
    groups: dict[str, deque[tuple[int, float, str]]] = defaultdict(deque)
    for file in sorted(_iter_record_files((".change", ".version", ".undone"))):
        with suppress(OSError):
            info = os.stat(file.path)
            if now - info.st_mtime > MAX_AGE_SECONDS:
                _remove_record(Path(file.path))
            else:
                group_key = file.change_id if file.path_key == _SET_KEY else file.path_key
                groups[group_key].append((info.st_size, info.st_mtime, file.path))
    sizes = {key: sum(record[0] for record in group) for key, group in groups.items()}

    def get_priority(key: str) -> tuple[bool, int, str]:
        is_protected = len(groups[key]) == 1 and now - groups[key][0][1] < _RECENT_SECONDS
        return is_protected, -sizes[key], key

    excess_bytes = sum(sizes.values()) - max_bytes
    queue = sorted(map(get_priority, groups))
    while excess_bytes > 0 and queue:
        key = heapq.heappop(queue)[2]
        byte_count, _, path = groups[key].popleft()
        with suppress(OSError):
            _remove_record(Path(path))
        excess_bytes -= byte_count
        sizes[key] -= byte_count
        if groups[key]:
            heapq.heappush(queue, get_priority(key))
