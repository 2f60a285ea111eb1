"""Location of the template files for a new project."""

import tomllib
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from toolcrib_shared import ToolError

from ..root_pyproject import SHARED_DATA_DIRECTORY

_BUILD_ARTIFACTS = {"__pycache__", "node_modules", "dist", "uv.lock"}


def find_checkout_root(directory: Path) -> Path | None:
    """Return the root of the toolcrib checkout that contains `directory`, if any."""
    for root in (directory, *directory.parents):
        if (root / "cli" / "starter").is_dir() and (root / "pyproject.toml").is_file():
            project = tomllib.loads((root / "pyproject.toml").read_text("utf-8")).get("project", {})
            if project.get("name") == "toolcrib":
                return root
    return None


def find_template_root() -> Path:
    """Return the checkout that this code runs from, or else the wheel's shared data directory."""
    module_path = Path(__file__).resolve()
    if (root := find_checkout_root(module_path.parent)) and module_path.is_relative_to(
        root / "cli"
    ):
        return root
    try:
        files = distribution("toolcrib").files or []
    except PackageNotFoundError:
        files = []
    for file in files:
        if file.match(f"{SHARED_DATA_DIRECTORY}/pyproject.toml"):
            return Path(file.locate()).resolve().parent
    raise ToolError("`toolcrib new` needs the whole toolcrib package: `pip install .` in a clone.")


def iter_source_files(directory: Path) -> Iterator[Path]:
    """Yield the files under `directory`, skipping caches and build artifacts."""
    for path in sorted(directory.iterdir()):
        if path.is_file() and path.name not in _BUILD_ARTIFACTS:
            yield path
        elif path.is_dir() and not _is_build_artifact(path):
            yield from iter_source_files(path)


def _is_build_artifact(directory: Path) -> bool:
    return (
        directory.name in {*_BUILD_ARTIFACTS, ".hypothesis"}
        or (directory / "CACHEDIR.TAG").exists()
    )
