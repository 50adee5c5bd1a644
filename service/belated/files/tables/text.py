"""The lines of a file, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from belated.domain.errors import InvalidInput

_HEAD_BYTES = 2**18
_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")
# UTF-32's mark starts with UTF-16's, so it comes first.
_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}
# Western words have an accent here and there. Other scripts have nothing else.
_OTHER_SCRIPT = re.compile("[\udc80-\udcff]{4}")


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252"), error.end


# A file's first accent may come after a million lines that are the same in both encodings.
codecs.register_error("windows-1252", _as_windows)


class TextFile:
    """Each iteration streams the lines, with their ends, from the start."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        if not path.is_file():
            raise InvalidInput(f"{path} is not a file" if path.exists() else f"there is no {path}")
        self.path = path
        self.size = path.stat().st_size
        self.position = 0  # of `size`, for a progress bar
        self.notes: list[str] = []  # what was assumed, for the user
        with self._opened() as (_, stream):
            head = stream.read(_HEAD_BYTES)
        if head.startswith(_WORKBOOKS):
            raise InvalidInput(f"{path} is a workbook, an archive or Parquet. Save it as CSV")
        self._encoding = _known(encoding) if encoding else self._encoding_of(head)
        self._errors = "windows-1252" if self._encoding == "utf-8" and not encoding else "strict"

    def __iter__(self) -> Iterator[str]:
        with (
            self._opened() as (file, stream),
            io.TextIOWrapper(stream, self._encoding, self._errors) as text,
        ):
            if first := text.readline():
                yield first.removeprefix("\ufeff")
            while lines := text.readlines(2**16):
                self.position = file.tell()
                yield from lines
            self.position = self.size

    def _encoding_of(self, head: bytes) -> str:
        for marks, encoding in _MARKS.items():
            if head.startswith(marks):
                return encoding
        if b"\0" in head[:2]:
            return "utf-16-le" if head[0] else "utf-16-be"
        text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(head)
        if _OTHER_SCRIPT.search(text):
            raise InvalidInput(
                f"{self.path} is neither UTF-8 nor Western European text. "
                "Name its encoding, as in --encoding cp1251"
            )
        if re.search("[\udc80-\udcff]", text):
            self.notes.append(
                f"{self.path} is not UTF-8, and is read as Windows-1252. "
                "If accents look wrong, give --encoding."
            )
        return "utf-8"

    @contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The file, and its bytes unpacked."""
        try:
            with self.path.open("rb") as file:
                packed = file.peek().startswith(_GZIP)
                yield file, cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InvalidInput(f"{self.path} is not a whole gzip file: {error}") from error
        except UnicodeError as error:
            raise InvalidInput(
                f"{self.path} is not {self._encoding} text. "
                "Name its encoding, as in --encoding cp1250"
            ) from error


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise InvalidInput(f"--encoding: {encoding!r} is unknown. Try utf-8 or cp1252") from None
    return encoding
