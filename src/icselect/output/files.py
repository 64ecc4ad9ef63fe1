"""Writing a file whole or not at all, and never over the data."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

from icselect.errors import InputError

StrPath = str | os.PathLike[str]


def check_destination(path: StrPath, kinds: Iterable[str], inputs: Iterable[StrPath] = ()) -> Path:
    """Refuse a path that cannot be written, or must not be. Cheap enough to ask before the work starts."""
    target = Path(path).expanduser()
    if kind_of(target) not in kinds:
        endings = ", ".join(f".{kind}" for kind in kinds)
        raise InputError(f"Cannot save {str(path)!r}: the name must end in one of {endings}.")
    if not os.path.isdir(target.parent):
        raise InputError(f"Cannot save {str(path)!r}: there is no folder {str(target.parent)!r}.")
    if os.path.exists(target) and (reason := _reason_to_keep(target, inputs)):
        raise InputError(f"Cannot save {str(path)!r}: {reason}. Choose another name.")
    return target


def _reason_to_keep(target: Path, inputs: Iterable[StrPath]) -> str | None:
    """Renaming a draft over a file needs no leave to write to it, so that is asked here."""
    status = target.stat()
    if any(_is_file(status, read) for read in inputs):
        return "the input was read from that file"
    if not stat.S_ISREG(status.st_mode):
        return "it is not an ordinary file"
    writable = status.st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) and os.access(target, os.W_OK)
    return None if writable else "it is read-only"


def _is_file(status: os.stat_result, read: StrPath) -> bool:
    """The path "-" is standard input, which the shell may have taken from a file."""
    try:
        return os.path.samestat(
            status, os.stat(sys.stdin.fileno() if read == "-" else os.path.expanduser(read))
        )
    except (OSError, ValueError):
        return False


def kind_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def write_whole(path: Path, content: str | bytes) -> None:
    """Write beside the target and then rename, so that a failure leaves the old file as it was."""
    target = path.resolve()  # write through a link, not over it
    draft = target.with_name(f".icselect-{secrets.token_hex(6)}.tmp")
    try:
        try:
            draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot save {str(path)!r}: {error.strerror or error}.") from error
