"""One config file: read, changed in memory, checked, backed up and written."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from toolcrib_shared import ToolError
from toolcrib_shared.files import Gate, Writer
from toolcrib_shared.folders import get_app_dir, private_folder, save_private

from .base import ConfigEditor, ConfigParseError, ServerEntry
from .json_editor import JSONC
from .toml_editor import TOML

_BOM = "\ufeff"
_INPUTS = "inputs"


class ConfigFile:
    def __init__(self, path: Path, editor: ConfigEditor, section: str) -> None:
        self.path, self._editor, self._section = path, editor, section
        try:
            self._original_content: bytes | None = path.read_bytes()
        except FileNotFoundError:
            self._original_content = None
        except OSError as error:
            raise ToolError(f"Cannot read {path}: {error.strerror}.") from None
        try:
            text = (self._original_content or b"").decode()
            self._bom, self._text = (_BOM if text.startswith(_BOM) else ""), text.removeprefix(_BOM)
            self._values = self._parse_config(self._text)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self._build_parse_error(f"line {line} is not UTF-8") from None
        except ConfigParseError as error:
            raise self._build_parse_error(str(error)) from None

    @property
    def entries(self) -> dict[str, Any]:
        return self._values.get(self._section) or {}

    @property
    def is_changed(self) -> bool:
        return self._encode_content() != (self._original_content or b"")

    def set_entry(self, name: str, entry: ServerEntry) -> None:
        if self.entries.get(name) != entry:
            self._apply_edit(
                lambda: self._editor.set_entry(self._text, self._section, name, entry),
                {self._section: self.entries | {name: entry}},
            )

    def remove_entry(self, name: str) -> None:
        self._apply_edit(
            lambda: self._editor.remove_entry(self._text, self._section, name),
            {self._section: {key: entry for key, entry in self.entries.items() if key != name}},
        )

    def has_setting(self, key: str) -> bool:
        return key in self._values

    def add_default(self, key: str, value: int) -> None:
        """Add a top-level TOML setting, marked as toolcrib's, unless the file has one."""
        if not self.has_setting(key):
            self._apply_edit(lambda: TOML.add_default(self._text, key, value), {key: value})

    def remove_default(self, key: str, value: int) -> None:
        """Remove the line that `add_default` wrote, unless the user has changed it."""
        if (text := TOML.remove_default(self._text, key, value)) != self._text:
            self._text, self._values = text, self._parse_config(text)

    def remove_unused_input(self, name: str) -> None:
        """Remove a VS Code input prompt that no entry references."""
        others = self._list_inputs_except(name)
        if others != (self._values.get(_INPUTS) or []) and f"input:{name}}}" not in self._text:
            self._apply_edit(
                lambda: JSONC.remove_entry(self._text, _INPUTS, name), {_INPUTS: others}
            )

    def save(self) -> Path | None:
        """Write the changes. Return the path of the backup, if the file existed."""

        def transform(current_content: bytes | None) -> bytes:
            if current_content != self._original_content:
                raise ToolError(f"Another program changed {self.path} concurrently. Try again.")
            return self._encode_content()

        resolved_path = self.path.resolve()
        is_in_app_directory = resolved_path.is_relative_to(get_app_dir("config").resolve())
        if is_in_app_directory:
            private_folder("config")
        resolved_path.parent.mkdir(parents=True, exist_ok=True)
        backup = (
            None
            if self._original_content is None
            else _create_backup(self.path.name, self._original_content)
        )
        if is_in_app_directory:  # Every Gate denies it.
            current_content = resolved_path.read_bytes() if resolved_path.exists() else None
            save_private(resolved_path, transform(current_content))
        else:
            gate = Gate([str(resolved_path.parent)], allow=["*"])
            Writer(gate).change(gate.resolve(str(resolved_path), write=True), transform)
        return backup

    def _encode_content(self) -> bytes:
        return (self._bom + self._text).encode()

    def _list_inputs_except(self, name: str) -> list[Any]:
        if not isinstance(inputs := self._values.get(_INPUTS) or [], list):
            raise self._build_parse_error(f"{_INPUTS} is not a list")
        return [item for item in inputs if not (isinstance(item, dict) and item.get("id") == name)]

    def _parse_config(self, text: str) -> dict[str, Any]:
        try:
            values = self._editor.parse(text)
        except (RecursionError, ValueError):
            raise ConfigParseError("a value is nested too deeply or is out of range") from None
        if not isinstance(values, dict):
            raise ConfigParseError("line 1: the top-level value must be a mapping")
        if not isinstance(values.get(self._section), dict | None):
            line = text.count("\n", 0, max(text.find(self._section), 0)) + 1
            raise ConfigParseError(f"line {line}: {self._section} must map names to servers")
        return values

    def _apply_edit(self, splice: Callable[[], str], changes: dict[str, Any]) -> None:
        """Apply `splice` only if the parsed result differs by exactly `changes`."""
        defaults: dict[str, Any] = {self._section: {}}
        try:
            values = self._parse_config(text := splice())
            is_exact = defaults | values == defaults | self._values | changes
        except (ConfigParseError, RecursionError):  # A YAML value can be self-referential.
            is_exact = False
        if not is_exact:
            raise ToolError(
                f"The layout of {self._section} in {self.path} cannot be edited safely. The file "
                "was not modified. Edit it manually; `toolcrib install --print` shows the entry."
            )
        self._text, self._values = text, values

    def _build_parse_error(self, reason: str) -> ToolError:
        return ToolError(f"Cannot parse {self.path}: {reason}. The file was not modified.")


def _create_backup(name: str, content: bytes) -> Path:
    # Next to the file, a copy of other servers' tokens could be committed or read by a model.
    backup = (
        private_folder("state", "backups") / f"{hashlib.sha256(content).hexdigest()[:8]}-{name}"
    )
    save_private(backup, content)
    return backup
