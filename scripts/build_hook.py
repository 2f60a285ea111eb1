"""Hatch build hook that records the source commit, which `toolcrib new` puts in vendor/VERSION."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SourceCommitHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        module = runpy.run_path(str(root / "cli/src/toolcrib_cli/scaffold/source_commit.py"))
        self._temporary_directory = tempfile.TemporaryDirectory()
        path = Path(self._temporary_directory.name, module["COMMIT_FILE"])
        path.write_text(module["read_source_commit"](root) + "\n", "utf-8")
        if self.target_name == "wheel":
            build_data["shared_data"][str(path)] = f"share/toolcrib/{path.name}"
        else:
            build_data["force_include"][str(path)] = path.name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._temporary_directory.cleanup()
