"""Windows CPython under Wine, with this checkout installed in it.

Needs Debian's `wine`, `wine64` and `binutils-mingw-w64-x86-64`. Downloads are cached in the
temporary directory.
"""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import filelock
import rattler

ROOT = Path(__file__).parents[2]
PYTHON_VERSION = "3.12"
REQUIRED_COMMANDS = ("wine", "wineserver", "x86_64-w64-mingw32-ld")
_CACHE = Path(tempfile.gettempdir(), "toolcrib-wine")
# Captured before a test replaces HOME, where uv finds its settings and cache.
_USER_ENVIRONMENT = dict(os.environ)


class Wine(NamedTuple):
    python_directory: Path
    env: dict[str, str]

    def build_command(self, executable, *arguments):
        """Return the argv for `python` or for one of the installed console scripts."""
        directory = self.python_directory / ("." if executable == "python" else "Scripts")
        return ["wine", str(directory / f"{executable}.exe"), *map(str, arguments)]

    def run_command(self, executable, *arguments, cwd=ROOT):
        return _run_command(*self.build_command(executable, *arguments), env=self.env, cwd=cwd)


def to_windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


@contextmanager
def start_wine() -> Iterator[Wine]:
    _CACHE.mkdir(mode=0o700, exist_ok=True)
    assert _CACHE.lstat().st_uid == os.getuid(), f"{_CACHE} belongs to another user"
    python_directory = _CACHE / f"python-{PYTHON_VERSION}"
    search_path = (python_directory, python_directory / "Library/bin")
    env = {
        "PATH": _USER_ENVIRONMENT["PATH"],
        "HOME": str(_CACHE),
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(_CACHE / "prefix"),
        "WINEDEBUG": "-all",
        # Without these, Wine offers to download Mono and Gecko, and opens a debugger on a crash.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=",
        "WINEPATH": ";".join(map(to_windows_path, search_path)),
        "PYTHONPYCACHEPREFIX": to_windows_path(_CACHE / "bytecode"),
    }
    wine = Wine(python_directory, env)
    with filelock.FileLock(_CACHE / "lock"):
        try:
            if not (python_directory / ".complete").exists():
                asyncio.run(_install_python(python_directory))
                _create_prefix(env)
                (python_directory / ".complete").touch()
            _start_services(env)
            _install_checkout(wine)
            yield wine
        finally:
            subprocess.run(["wineserver", "--kill"], env=env)  # Only the server of this prefix.


def _start_services(env):
    """Boot Wine once, without pipes: its services would inherit them and keep them open."""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    for command in ("wineserver --wait", "wineserver --persistent", "wine cmd /c exit"):
        subprocess.run(command.split(), env=env, check=True, **streams)


def _run_command(*command, env, cwd=ROOT):
    result = subprocess.run(
        command, env=env, cwd=cwd, input="", capture_output=True, text=True, errors="replace"
    )
    assert result.returncode == 0, f"{command}\n{result.stdout[-60_000:]}\n{result.stderr[-8000:]}"
    return result.stdout


async def _install_python(directory):
    records = await rattler.solve(
        ["conda-forge"],
        [f"python={PYTHON_VERSION}"],
        platforms=["win-64", "noarch"],
        gateway=rattler.Gateway(cache_dir=_CACHE / "repodata"),
    )
    await rattler.install(
        records,
        directory,
        platform=rattler.Platform("win-64"),
        cache_dir=_CACHE / "downloads",
        show_progress=False,
    )


def _create_prefix(env):
    _run_command("wine", "wineboot", "--init", env=env)
    _run_command("wine", "winecfg", "-v", "win10", env=env)
    # Rust's standard library imports ProcessPrng from a DLL that Wine 8 lacks.
    library = Path(env["WINEPREFIX"], "drive_c/windows/system32/bcryptprimitives.dll")
    if not library.exists():
        definition = _CACHE / "bcryptprimitives.def"
        definition.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        _run_command("x86_64-w64-mingw32-ld", "--shared", "-e0", "-o", library, definition, env=env)


def _install_checkout(wine):
    site_packages = wine.python_directory / "Lib/site-packages"
    shutil.copy(Path(__file__).with_name("wine_workarounds.py"), site_packages / "sitecustomize.py")
    with tempfile.TemporaryDirectory() as directory:
        _run_command("uv", "build", "--wheel", "--out-dir", directory, env=_USER_ENVIRONMENT)
        (wheel,) = Path(directory).glob("*.whl")
        _run_command(
            *("uv", "pip", "install", "--no-config", "--target", site_packages),
            *("--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON_VERSION),
            *("--requirement", "pyproject.toml", "--group", "dev", "pip"),
            env=_USER_ENVIRONMENT,
        )
        # pip runs under Wine so that it creates the .exe launchers.
        options = ("--no-index", "--no-deps", "--force-reinstall", "--no-compile")
        wine.run_command("python", "-m", "pip", "install", *options, to_windows_path(wheel))
