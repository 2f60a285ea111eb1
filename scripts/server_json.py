"""Prints a server's `server.json`, its entry in the MCP registry, from its declaration."""

import argparse
import hashlib
import json
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from toolcrib_cli.discovery import load_server
from toolcrib_shared import Credential, Option, Server, SettingField, Settings

SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
# From internal/validators/registries/oci.go in modelcontextprotocol/registry.
ACCEPTED_REGISTRIES = (
    "ghcr.io",
    "docker.io",
    "index.docker.io",
    "registry-1.docker.io",
    "quay.io",
    "mcr.microsoft.com",
    "*.pkg.dev",
    "*.azurecr.io",
)


def build_server_json(
    server: Server[Any, Any], repository: str, image: str, bundle: Path | None = None
) -> dict[str, Any]:
    """`repository` is `owner/name` on GitHub, and `image` is a full reference with its tag."""
    common = {field.name for field in Settings.fields()} - {"read_only"}
    server_fields = [field for field in server.settings.fields() if field.name not in common]
    directory = next(filter(None, map(_get_directory_option, server_fields)), None)
    package = {
        "registryType": "oci",
        "identifier": image,
        "runtimeHint": "docker",
        "transport": {"type": "stdio"},
        "runtimeArguments": [
            _build_named_argument("--mount", "type=volume,source=toolcrib-state,target=/state")
        ],
        "environmentVariables": _build_env_variables(server_fields),
    }
    if directory:
        package["runtimeArguments"] += _build_mount_arguments(directory)
        package["packageArguments"] = [{"type": "positional", "value": "/data"}]
    return {
        "$schema": SCHEMA,
        "name": f"io.github.{repository.partition('/')[0]}/{server.command}",
        "description": server.summary,
        "version": server.version,
        "repository": {
            "url": f"https://github.com/{repository}",
            "source": "github",
            "subfolder": f"servers/{server.name}",
        },
        "packages": [
            package,
            *([_build_bundle_package(server, repository, bundle)] if bundle else []),
        ],
    }


def _get_directory_option(field: SettingField) -> Option | None:
    option = field.source
    return option if isinstance(option, Option) and option.positional and option.is_path else None


def _build_mount_arguments(directory: Option) -> list[dict[str, Any]]:
    path = {
        "description": directory.help.partition(". ")[0],
        "format": "filepath",
        "isRequired": True,
    }
    user = {"description": "Your user and group ids, as `id` prints them", "default": "1000:1000"}
    return [
        _build_named_argument(
            "--mount",
            "type=bind,source={directory},target=/data",
            variable_pattern={"directory": path},
        ),
        _build_named_argument("--user", "{user}", variable_pattern={"user": user}),
    ]


def _build_named_argument(flag: str, value: str, **extra_fields: Any) -> dict[str, Any]:
    return {"type": "named", "name": flag, "value": value, **extra_fields}


def _build_env_variables(fields: list[SettingField]) -> list[dict[str, Any]]:
    # A container has no saved login or CLI to fall back on, so its first credential is required.
    required = next((field for field in fields if isinstance(field.source, Credential)), None)
    return [
        {
            "name": field.source.env[0],
            "description": field.source.help,
            "isSecret": isinstance(field.source, Credential),
            "isRequired": field is required,
        }
        for field in fields
        if field.source.env and (isinstance(field.source, Credential) or not field.source.is_path)
    ]


def _build_bundle_package(server: Server[Any, Any], repository: str, path: Path) -> dict[str, Any]:
    release_url = f"https://github.com/{repository}/releases/download/v{server.version}"
    return {
        "registryType": "mcpb",
        "identifier": f"{release_url}/{path.name}",
        "fileSha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "transport": {"type": "stdio"},
    }


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("server", "repository", "image"):
        parser.add_argument(name)
    parser.add_argument("--bundle", type=Path, help="the .mcpb that the release will contain")
    arguments = parser.parse_args(argv)
    registry = arguments.image.partition("/")[0]
    if not any(fnmatchcase(registry, pattern) for pattern in ACCEPTED_REGISTRIES):
        parser.error(
            f"the MCP registry rejects images on {registry}. "
            f"Set IMAGE_REGISTRY to one of: {', '.join(ACCEPTED_REGISTRIES)}."
        )
    server = load_server(arguments.server)
    entry = build_server_json(server, arguments.repository, arguments.image, arguments.bundle)
    print(json.dumps(entry, indent=2))


if __name__ == "__main__":
    main()
