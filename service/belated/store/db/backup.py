"""Copies of the embedded store."""

import fcntl
import os
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from belated.domain.errors import Conflict, InvalidInput
from belated.store.db import data_folder, migrations
from belated.store.db.database import Database, connect
from belated.store.db.sqlite import FILE_NAME

DRAFT_PREFIX = ".backup-"  # of the folder in which a download is prepared


def remove_drafts(data_dir: Path) -> None:
    """A process that was killed leaves its copy of the log, which no erasure would reach."""
    for draft in data_dir.glob(f"{DRAFT_PREFIX}*"):
        shutil.rmtree(draft, ignore_errors=True)


def require_embedded(database: Database) -> None:
    if not database.is_embedded:
        raise Conflict("This backs up the embedded store. For PostgreSQL, use pg_dump")


def back_up(database: Database, file: Path) -> None:
    """Copies one moment of the database while writes go on. The file is whole, or absent."""
    require_embedded(database)
    with new_file(file) as draft, database.read() as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))


@contextmanager
def new_file(file: Path) -> Iterator[Path]:
    """Yields a draft, which becomes the file if nothing is raised."""
    if file.exists():
        raise Conflict(f"{file} exists. Name a new file")
    if not file.parent.is_dir():
        raise InvalidInput(f"there is no folder {file.parent}")
    draft = file.with_name(f"{file.name}.{os.getpid()}.partial")
    try:
        draft.touch(mode=0o600)  # It holds users' features.
        yield draft
        move_durably(draft, file)
    finally:
        draft.unlink(missing_ok=True)


def restore(file: Path, data_dir: Path) -> None:
    """Makes a new data folder from a backup. It never replaces a log."""
    if data_dir.exists() and any(data_dir.glob(f"{FILE_NAME}*")):
        raise Conflict(
            f"{data_dir} already holds a log. Restore into another --data-dir, "
            "or stop the service and move that folder away"
        )
    draft = data_folder.create(data_dir, "restore.partial")
    try:
        shutil.copyfile(file, draft)
        if problem := _problem_with(draft):
            raise InvalidInput(f"{file} is not a whole backup: {problem}")
        move_durably(draft, data_dir / FILE_NAME)
    finally:
        draft.unlink(missing_ok=True)
    with closing(connect(data_dir)) as database:
        migrations.upgrade(database)


def _problem_with(file: Path) -> str | None:
    try:
        with closing(sqlite3.connect(file)) as connection:
            [result] = connection.execute("PRAGMA integrity_check(1)").fetchone()
            connection.execute("SELECT 1 FROM alembic_version, bandits, decisions LIMIT 0")
    except sqlite3.DatabaseError as error:
        return str(error)
    return None if result == "ok" else result


def move_durably(draft: Path, file: Path) -> None:
    _sync(draft)
    draft.replace(file)
    _sync(file.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # where that leaves the data in the drive's cache
            with suppress(OSError):  # Network drives lack it.
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
