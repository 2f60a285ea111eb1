"""toolcrib's config, state and cache directories: the platform's, or under TOOLCRIB_HOME."""

import errno
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

Kind = Literal["config", "state", "cache"]
SHARE_PREFIX = "user-"


def home_override() -> Path | None:
    home = os.environ.get("TOOLCRIB_HOME")
    return _get_per_user_dir(Path(home).expanduser().absolute()) if home else None


def _get_per_user_dir(home: Path) -> Path:
    """Return a per-user subdirectory if `home` is sticky, as the images' shared volume is."""
    with suppress(OSError):
        if sys.platform != "win32" and home.stat().st_mode & stat.S_ISVTX:
            return home / f"{SHARE_PREFIX}{os.geteuid()}"
    return home


def get_app_dir(kind: Kind) -> Path:
    if home := home_override():
        return home / kind
    import platformdirs

    platform_dirs = platformdirs.PlatformDirs("toolcrib", appauthor=False)
    return Path(getattr(platform_dirs, f"user_{kind}_dir"))


def private_folder(kind: Kind, *names: str) -> Path:
    """Create and return an application directory with mode 0700."""
    if home := home_override():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        is_per_user = home.name.startswith(SHARE_PREFIX) and sys.platform != "win32"
        if is_per_user and home.lstat().st_uid != os.geteuid():
            raise PermissionError(errno.EPERM, "Another user owns this directory", str(home))
    directory = get_app_dir(kind)
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in names:
        directory /= name
        directory.mkdir(mode=0o700, exist_ok=True)
    return directory


def save_private(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically, with mode 0600."""
    import tempfile

    descriptor, temporary_path = tempfile.mkstemp(dir=path.parent, suffix=".tmp")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary_path, path)
    except BaseException:
        os.unlink(temporary_path)
        raise
