"""Decoding and encoding text, preserving the encoding and the byte order mark."""

import codecs
import io
import re
import sys
import threading
from dataclasses import dataclass, field, replace
from typing import BinaryIO, NamedTuple

from .cancellation import checkpoint
from .errors import ToolError

DETECTION_SAMPLE_BYTES = 200_000
"""The length of the sample that `detect_encoding` examines."""
# UTF-16 requires a BOM; otherwise many compressed files would be detected as UTF-16.
_CANDIDATES = """
    ascii utf-8 utf-8-sig utf-16 utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257
    cp874 iso8859-2 koi8-r cp932 cp949 big5 euc-jp gb18030
"""
# Without the lock, each of the first concurrent callers loads its own 30 MB of models.
_CHARDET_LOCK = threading.Lock()
_NON_ASCII_BYTE = re.compile(rb"[\x80-\xff]")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_DECLARATION = re.compile(rb"(?i)charset=|coding[:=]")


@dataclass(frozen=True)
class Encoding:
    codec: str = "utf-8"
    bom: bytes = b""
    guess_reason: str = field(default="", compare=False)
    """Why the file is not UTF-8, if `codec` is a legacy encoding that nobody has confirmed."""
    known_text: str = field(default="", compare=False, repr=False)
    """The file's text. A guess can encode its characters, whether or not the guess is right."""

    @property
    def notice(self) -> str:
        """The line to show above the decoded text; empty for UTF-8."""
        if self.guess_reason:
            return (
                f"[Encoding: {self.codec}, a guess because {self.guess_reason}. If the text looks "
                'wrong, pass encoding, such as encoding="utf-8" for a damaged UTF-8 file.]'
            )
        return "" if self.codec == "utf-8" else f"[Encoding: {self.codec}]"

    def decode(self, data: bytes, errors: str = "replace") -> str:
        return data[len(self.bom) :].decode(self.codec, errors)

    def encode(self, text: str) -> bytes:
        """Encode `text` after the BOM. A guess rejects non-ASCII characters that are new."""
        try:
            data = self.bom + text.encode(self.codec)
        except UnicodeEncodeError as error:
            certainty = "appears to be" if self.guess_reason else "is"
            raise ToolError(
                f"The file {certainty} {self.codec}, which cannot encode "
                f"{error.object[error.start]!r}. Nothing was changed. Use another character, pass "
                "the file's actual encoding, or save the whole file as UTF-8.",
                code="encoding_guess" if self.guess_reason else "unencodable",
            ) from None
        if self.guess_reason and not text.isascii():
            new_characters = sorted(c for c in set(text) - set(self.known_text) if not c.isascii())
            if new_characters:
                raise ToolError(
                    f"The file's encoding, {self.codec}, is only a guess, so "
                    f"{''.join(new_characters[:10])!r} could be written as the wrong bytes. "
                    "Nothing was changed. If the file reads correctly, confirm it with "
                    f'encoding="{self.codec}"; otherwise pass its actual encoding.',
                    code="encoding_guess",
                )
        return data


class DetectedEncoding(NamedTuple):
    encoding: Encoding | None
    """None for a binary file."""
    mime_type: str


def detect_encoding(data: bytes) -> DetectedEncoding:
    """Detect the encoding of a file from its content, or from a prefix of it."""
    import chardet

    start, sample = _select_sample(data)
    guess_reason = _describe_invalid_utf8(sample, start)
    # ANSI escape sequences would cause a log to be detected as binary.
    sample = sample.replace(b"\x1b", b" ")
    if guess_reason and not _CONTROL_BYTE.search(sample):
        sample = _remove_ascii_lines(sample)
    with _CHARDET_LOCK:
        detection = chardet.detect(
            sample, include_encodings=_CANDIDATES.split(), compat_names=False
        )
    name = detection["encoding"]
    encoding = get_encoding("utf-8" if name == "ascii" else name, data) if name else None
    if encoding and not encoding.codec.startswith("utf"):
        encoding = replace(encoding, guess_reason=guess_reason or "the file declares it")
    return DetectedEncoding(encoding, detection["mime_type"] or "application/octet-stream")


def _select_sample(data: bytes) -> tuple[int, bytes]:
    """Return the offset and bytes of a sample that does not end inside a UTF-8 character."""
    if len(data) < DETECTION_SAMPLE_BYTES:
        return 0, data
    start, prefix = 0, data[: DETECTION_SAMPLE_BYTES - 4]
    # An ASCII prefix says nothing about the encoding of the rest.
    is_inconclusive = prefix.isascii() and b"\0" not in prefix and not data.isascii()
    if is_inconclusive and (match := _NON_ASCII_BYTE.search(data, len(prefix))):
        start = data.rfind(b"\n", match.start() - 1000, match.start()) + 1 or match.start() - 1000
    sample = data[start : start + DETECTION_SAMPLE_BYTES]
    if DETECTION_SAMPLE_BYTES in (len(sample), len(data)):
        partial_character = re.search(rb"[\xc2-\xf4][\x80-\xbf]{0,2}\Z", sample[-3:])
        sample = sample.removesuffix(partial_character[0]) if partial_character else sample
    return start, sample


def _describe_invalid_utf8(sample: bytes, start: int) -> str:
    try:
        sample.decode()
    except UnicodeDecodeError as error:
        return f"byte {sample[error.start]:#04x} at offset {start + error.start} is not valid UTF-8"
    return ""


def _remove_ascii_lines(sample: bytes) -> bytes:
    """Keep the lines that distinguish encodings. The others would outweigh a few foreign names."""
    first_line, *lines = sample.split(b"\n")
    lines = [line for line in lines if not line.isascii() or _DECLARATION.search(line)]
    return b"\n".join([first_line, *lines])  # The first line may contain a magic number.


def read_detection_sample(file: BinaryIO) -> bytes:
    """Read the start of a file and, if that is ASCII, the first block that is not."""
    file.seek(0)
    prefix = file.read(DETECTION_SAMPLE_BYTES)
    if not prefix.isascii() or b"\0" in prefix:
        return prefix + file.read(4)
    while (block := file.read(DETECTION_SAMPLE_BYTES)) and block.isascii():
        checkpoint()
    return prefix + block + file.read(DETECTION_SAMPLE_BYTES)


def get_encoding(name: str, data: bytes | None = None) -> Encoding:
    """Look up the codec `name`, with the BOM that starts `data`, or else its default BOM."""
    try:
        default_bom = "".encode(name)
    except (LookupError, ValueError):
        raise ToolError(f"Unknown encoding {name!r}. Try utf-8, utf-16 or cp1252.") from None
    data = default_bom if data is None else data
    codec = codecs.lookup(name).name.removesuffix("-sig")
    variants = [f"{codec}-le", f"{codec}-be"] if codec in ("utf-16", "utf-32") else [codec]
    for variant in variants:
        if variant.startswith("utf") and data.startswith(bom := "\ufeff".encode(variant)):
            return Encoding(variant, bom)
    return Encoding(variants[0])


def decode(data: bytes) -> str | None:
    """Decode `data` for display. Return None for a binary file."""
    encoding = detect_encoding(data).encoding
    return encoding.decode(data) if encoding else None


def decode_exactly(data: bytes, name: str | None = None) -> tuple[str, Encoding]:
    """Decode `data` for editing: encoding the text again yields identical bytes."""
    encoding = get_encoding(name, data) if name else detect_encoding(data).encoding
    if encoding is None:
        raise ToolError("This is a binary file, so it cannot be edited as text.")
    text = encoding.decode(data)
    if encoding.bom + text.encode(encoding.codec, "replace") != data:
        raise ToolError(
            f"Some of the file's bytes are not valid {encoding.codec}, and an edit would corrupt "
            "them. Nothing was changed. Repair the file or pass its actual encoding."
        )
    return text, replace(encoding, known_text=text) if encoding.guess_reason else encoding


def choose_encoding(old: bytes | None, name: str | None = None) -> Encoding:
    """Return the encoding for text that replaces all of `old`: `name`, its own, or else UTF-8."""
    if name:
        return get_encoding(name)
    encoding = detect_encoding(old).encoding if old else None
    if old and encoding and encoding.guess_reason:
        return replace(encoding, known_text=encoding.decode(old))
    return encoding or Encoding()


def escape_unprintable_output() -> None:
    """Escape characters that stdout cannot encode, as on a Windows pipe, instead of raising."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
