"""Whether a folder will do for a recording."""

from __future__ import annotations

import errno
import shutil
import tempfile
from pathlib import Path

from toponav.files import nearest_existing, refusal

# Left free for the site memory and the index: the lesser of the two.
RESERVE_BYTES, RESERVE_SHARE = 200_000_000, 0.05


def check_place(folder: Path) -> None:
    """Refuse a folder that holds anything or cannot be made, and leave no trace."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise refusal(folder, "this exists already, and a recording replaces nothing")
        nearest = nearest_existing(folder)
        tempfile.TemporaryFile(dir=nearest).close()
        check_room(nearest)
    except OSError as error:
        raise refusal(folder, f"cannot record here: {error.strerror}") from None


def check_room(folder: Path) -> None:
    disk = shutil.disk_usage(folder)
    if disk.free < min(RESERVE_BYTES, RESERVE_SHARE * disk.total):
        raise OSError(errno.ENOSPC, "the disk is nearly full")
