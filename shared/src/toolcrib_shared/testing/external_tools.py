"""Programs that tests need: the system's if it is suitable, else a cached download."""

import asyncio
import getpass
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import filelock

MIN_NODE_VERSION = 24
_ORIGINAL_ENV = dict(os.environ)  # Before a test swaps HOME, where npm finds its registry.


def _install_once(specs: tuple[str, ...], install: Callable[[Path], None]) -> Path:
    # Not under HOME: PostgreSQL does not run as root, and other users cannot enter root's home.
    cache_directory = Path(tempfile.gettempdir(), f"toolcrib-programs-{getpass.getuser()}")
    cache_directory.mkdir(mode=0o755, exist_ok=True)
    if hasattr(os, "getuid") and cache_directory.lstat().st_uid != os.getuid():
        raise RuntimeError(f"{cache_directory} belongs to another user")
    directory = cache_directory / hashlib.sha256(" ".join(specs).encode()).hexdigest()[:12]
    with filelock.FileLock(directory.with_suffix(".lock")):
        if not (directory / ".complete").exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            install(directory)
            (directory / ".complete").touch()
    return directory


def conda_prefix(*specs: str) -> Path:
    """Return a directory with these conda-forge packages installed, such as `postgresql=18`."""

    async def install(prefix: Path) -> None:
        import rattler

        downloads = prefix.parent / "downloads"
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)

    return _install_once(specs, lambda prefix: asyncio.run(install(prefix)))


@cache
def node() -> str:
    """Return the path of a current Node.js."""
    if path := shutil.which("node"):
        version = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
        if int(version.lstrip("v").partition(".")[0]) >= MIN_NODE_VERSION:
            return path
    prefix = conda_prefix(f"nodejs>={MIN_NODE_VERSION}")
    return str(prefix / "node.exe" if os.name == "nt" else prefix / "bin" / "node")


def npm_install(*packages: str) -> Path:
    """Return a `node_modules` directory with these packages. Pin each: `name@version`."""
    path = os.pathsep.join([os.path.dirname(node()), _ORIGINAL_ENV.get("PATH", "")])

    def install(directory: Path) -> None:
        npm = shutil.which("npm", path=path) or "npm"
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", str(directory)]
        env = _ORIGINAL_ENV | {"PATH": path}
        subprocess.run([npm, "install", *options, *packages], env=env, check=True)

    return _install_once(packages, install) / "node_modules"
