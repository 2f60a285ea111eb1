"""The operator's restrictions: the timeout, deny rules and allowed functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from .deny_rules import DenyRules


@dataclass(frozen=True)
class Policy:
    timeout: float
    deny: DenyRules
    allowed_functions: Sequence[str] = ()

    def is_function_allowed(self, schema: str, function: str) -> bool:
        names = (function.lower(), f"{schema}.{function}".lower())
        globs = [
            glob.replace('"', "").removesuffix("()").lower() for glob in self.allowed_functions
        ]
        return any(fnmatchcase(name, glob) for name in names for glob in globs)
