"""Convert `--private` rules to deny globs, and verify that each still matches a path."""

import os
import re
import threading
from collections.abc import Sequence

from toolcrib_shared import ToolError
from toolcrib_shared.files import Gate, Place, Standing, Walk


def build_deny_globs(rule: str) -> list[str]:
    """Anchor a path at the vault root. A glob without a slash matches at any depth."""
    path = os.path.expanduser(rule)
    if re.fullmatch(r"[^/\\]*[*?][^/\\]*", path):
        return [path]
    relative_path = re.sub(r"(?<=.)(/\*{0,2})+\Z", "", path.replace("\\", "/"))
    return [f"./{relative_path}", relative_path] if os.path.isabs(path) else [f"./{relative_path}"]


class PrivatePaths:
    """Fail closed when a rule matches nothing, as after a typo or a rename."""

    def __init__(
        self, gate: Gate, vault_paths: Sequence[str], rules: Sequence[str], *, has_deny_rules: bool
    ) -> None:
        self.has_rules = bool(rules) or has_deny_rules
        self.rules, self._gate, self._vault_paths = list(rules), gate, vault_paths
        self._lock = threading.Lock()
        self._matched_paths: dict[str, dict[Place, str]] = {rule: {} for rule in rules}
        """One matching path per rule and per vault in which the rule has ever matched."""

    def verify_rules(self) -> None:
        vault_roots = [
            Place(root, root, root) for root in self._gate.top_level_roots if os.path.isdir(root)
        ]
        with self._lock:
            for rule, matched_paths in self._matched_paths.items():
                known_roots = [
                    vault_root for vault_root in vault_roots if vault_root in matched_paths
                ]
                for vault_root in known_roots or vault_roots:
                    is_intact = vault_root in matched_paths and _is_existing_non_symlink(
                        matched_paths[vault_root]
                    )
                    if not is_intact and (
                        matched_path := self._find_matching_path(rule, vault_root)
                    ):
                        matched_paths[vault_root] = matched_path
                    elif not is_intact and known_roots:
                        raise _build_unmatched_error(rule)
                if not any(vault_root in matched_paths for vault_root in vault_roots):
                    raise _build_unmatched_error(rule)

    def _find_matching_path(self, rule: str, vault_root: Place) -> str | None:
        rule_gate = Gate(
            [vault_root.path, *filter(os.path.isdir, self._vault_paths)],
            deny=build_deny_globs(rule),
        )
        for listing in Walk(
            rule_gate, vault_root, gitignore=False, breadth_first=True, include_hidden=True
        ):
            for entry in listing.entries:
                # Dot directories are not served, so a match in .trash protects nothing.
                if entry.standing is Standing.HIDDEN and not _is_in_dot_directory(
                    entry.relative, rule
                ):
                    path = os.path.join(listing.directory.path, entry.name)
                    self._reject_symlink(rule, path)
                    return path
        return None

    def _reject_symlink(self, rule: str, path: str) -> None:
        try:
            self._gate.resolve(os.path.realpath(path), content=False)
        except ToolError:
            return
        raise ToolError(
            f"--private {rule} is a symlink whose target is still accessible. "
            "All calls are rejected until the operator also makes the target private."
        )


def _is_existing_non_symlink(path: str) -> bool:
    return os.path.exists(path) and not os.path.islink(path)


def _is_in_dot_directory(path: str, rule: str) -> bool:
    return "/." in f"/{path}" and not re.search(r"(^|[/\\])\.\w", rule)


def _build_unmatched_error(rule: str) -> ToolError:
    return ToolError(
        f"--private {rule} matches nothing in the vault, so notes that it should hide may be "
        "exposed. All calls are rejected until the rule is corrected or the path is restored."
    )
