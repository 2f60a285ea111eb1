"""Moves the values of options that declare `secret_env` off the command line."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from toolcrib_shared import Credential, ToolError

from .arguments import ServerArgument
from .entries import to_variable_name
from .secret_store import SecretStore


class ExtractedArguments(NamedTuple):
    arguments: list[ServerArgument]
    """The arguments that remain on the command line."""
    named_credentials: list[Credential]
    """One for each `--flag NAME[=VALUE]`."""
    replaced_variables: set[str]
    """The `secret_env` of each such flag."""


def extract_secret_arguments(
    arguments: Iterable[ServerArgument], secrets: SecretStore
) -> ExtractedArguments:
    """Add each secret value in `arguments` to `secrets`."""
    result = ExtractedArguments([], [], set())
    for argument in arguments:
        field, option, value = argument
        if not (option.secret_env and value):
            result.arguments.append(argument)
        elif option.positional:
            secrets.add_secret(option.secret_env, value)
        else:
            name, _, secret = value.partition("=")
            if re.search("[:/@]", name):  # Do not echo it: it may be the secret itself.
                raise ToolError(
                    f"{field.flag} must have the form {option.metavar or 'NAME=VALUE'}."
                )
            variable = f"{option.secret_env}_{to_variable_name(name)}"
            if any(variable in credential.env for credential in result.named_credentials):
                raise ToolError(f"Two {field.flag} names map to {variable}. Rename one.")
            result.named_credentials.append(
                Credential(f"The value for {field.flag} {name}.", [variable])
            )
            result.replaced_variables.add(option.secret_env)
            result.arguments.append(argument._replace(value=name))
            if secret:
                secrets.add_secret(variable, secret)
    return result
