"""An entry that runs a server's image, with what the server needs from the host."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from toolcrib_shared import Option, ToolError
from toolcrib_shared.files import PathSettings
from toolcrib_shared.folders import get_app_dir

from ..arguments import ServerArgument, iter_arguments, list_options, to_argv
from ..entries import LaunchCommand
from ..install_plan import APP_DIRECTORY_VARIABLES, InstallPlan
from .connections import is_loopback_address, iter_referenced_paths, uses_default_socket
from .engine import DockerEngine, inspect_engine
from .mounts import BindMounts, format_mount, map_targets_to_sources, parse_mount, to_container_path

_SWITCHES = ("run", "-i", "--rm", "--read-only")
_FIXED_OPTIONS = (
    ("--pull", "never"),  # Otherwise a missing local image would be pulled from a registry by name.
    ("--tmpfs", "/tmp"),
    ("--cap-drop", "ALL"),
    ("--security-opt", "no-new-privileges"),
    ("--add-host", "host.docker.internal:host-gateway"),
)
_STATE_MOUNT = ("--mount", "type=volume,source=toolcrib-state,target=/state")
_HOST_NETWORK = "--network=host"
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO")


def build_docker_launch(plan: InstallPlan, previous_launch: LaunchCommand | None) -> LaunchCommand:
    if not (docker := shutil.which("docker")):
        raise ToolError("docker is not on the PATH. Install it, or omit --docker.")
    docker_env: dict[str, str] = {}
    user_options: list[str] = []
    if previous_launch:
        # Variables for docker itself, such as DOCKER_HOST, were added by the user.
        server_env = get_server_env(previous_launch)
        docker_env = {k: v for k, v in previous_launch.env.items() if k not in server_env}
        user_options = list(_iter_user_options(previous_launch))
    engine = inspect_engine(docker, docker_env)
    entry = _EntryBuilder(plan, user_options)
    # Building the arguments and the environment collects the mounts.
    arguments, env = entry.build_arguments(), entry.build_env()
    options = [*_SWITCHES, *(argument for option in _FIXED_OPTIONS for argument in option)]
    if engine.user and not _has_flag(user_options, "--user", "-u"):
        options += ["--user", engine.user]
    options += entry.build_network_options(engine)
    options += entry.build_mount_options()
    options += [
        argument for name, value in env.items() for argument in ("--env", f"{name}={value}")
    ]
    plan.notes.extend(_iter_notes(plan, engine, user_options))
    return LaunchCommand(
        os.path.abspath(docker),
        [*options, *user_options, plan.server.command, *arguments, *entry.iter_deny_arguments()],
        docker_env,
    )


def get_server_env(launch: LaunchCommand) -> dict[str, str]:
    """Return the server's environment, with container paths mapped back to host paths."""
    if not launch.is_container:
        return launch.env
    sources, env = map_targets_to_sources(launch.arguments), {}
    for flag, value in pairwise(launch.arguments):
        if flag in ("--env", "-e"):
            name, equals, text = value.partition("=")
            env[name] = text if equals else launch.env.get(name, "")
    return {name: sources.get(text, text) for name, text in env.items()}


def _iter_user_options(launch: LaunchCommand) -> Iterator[str]:
    """Yield the options of `docker run` that this module does not generate."""
    if not launch.is_container:
        return
    image = re.compile(rf"([^:=]*(:\d+)?/)?toolcrib-{re.escape(launch.server or '')}([:@][^/]*)?")
    options = list(launch.arguments)
    end = next((index for index, text in enumerate(options) if image.fullmatch(text)), 0)
    index = 0
    while index < end:
        if _is_generated_option(options[index], options[index + 1]):
            index += 1
        elif options[index] not in (*_SWITCHES, _HOST_NETWORK):
            yield options[index]
        index += 1


def _is_generated_option(flag: str, value: str) -> bool:
    if flag == "--mount" and (mount := parse_mount(value)).get("type") != "volume":
        target = mount.get("target", "")
        if mount.get("type") == "tmpfs":
            return target == to_container_path(str(get_app_dir("config").resolve()))
        return target == to_container_path(mount.get("source", ""))
    if flag == "--user":
        return value in ("0:0", DockerEngine(is_reachable=True).user)
    # The install plan carries the environment over.
    return flag in ("--env", "-e") or (flag, value) in (*_FIXED_OPTIONS, _STATE_MOUNT)


def _has_flag(options: Sequence[str], *flags: str) -> bool:
    return any(option.partition("=")[0] in flags for option in options)


def _iter_notes(
    plan: InstallPlan, engine: DockerEngine, user_options: Sequence[str]
) -> Iterator[str]:
    server = plan.server
    yield (
        f"It runs the image {server.command}. To build it, in a toolcrib clone: docker build "
        f"-f docker/Dockerfile --build-arg SERVER={server.name} -t {server.command} ."
    )
    if user_options:
        yield f"Kept your docker options: {' '.join(o for o in user_options if o.startswith('-'))}"
    if not engine.is_reachable:
        yield "Docker did not respond. If it is rootless or Docker Desktop, start it and reinstall."
    if "openssh-client" in server.system_packages:
        yield "Your ssh agent and credential helper are not mounted: see docs/docker.md."


class _EntryBuilder:
    def __init__(self, plan: InstallPlan, user_options: Sequence[str]) -> None:
        self._plan, self._user_options = plan, user_options
        self._user_mounts = map_targets_to_sources(user_options)
        self._mounts = BindMounts()
        self._settings = plan.server.settings.parse(to_argv(plan.arguments), plan.env)
        self._loopback_settings: list[str] = []

    def build_arguments(self) -> list[str]:
        arguments = [self._map_argument(argument) for argument in self._plan.arguments]
        self._require_something_to_serve()
        return [*self._build_setup_arguments(), *to_argv(arguments)]

    def build_env(self) -> dict[str, str]:
        plan, env = self._plan, {}
        declared = {name: (f, o) for f, o in list_options(plan.server) for name in o.env}
        targets = {source: target for target, source in self._user_mounts.items()}
        for name, value in (_get_default_env() | plan.env | self._get_shell_env()).items():
            if name in plan.secrets.env:
                self._inspect_connection(name.removesuffix("_FILE"), self._read_secret(name))
                env[name] = targets.get(value) or self._mounts.add_mount(value, writable=False)
            elif value in targets:
                env[name] = targets[value]
            elif name in declared:
                field, option = declared[name]
                env[name] = self._map_value(name, option, value, commas=field.is_list)
            elif self._is_host_file_variable(name) and os.path.isabs(value):
                if os.path.exists(value):
                    env[name] = self._mounts.add_mount(value, writable=False)
            elif name not in APP_DIRECTORY_VARIABLES:
                env[name] = value
                if self._is_host_file_variable(name):
                    self._inspect_connection(name, value)
        return env

    def build_network_options(self, engine: DockerEngine) -> list[str]:
        if not self._loopback_settings or _has_flag(self._user_options, "--network", "--net"):
            return []
        name = self._loopback_settings[0]
        if not engine.has_host_network:
            raise ToolError(
                f"{name} names localhost, which in a container is the container itself. Use "
                + (
                    "this machine's network address instead, or omit --docker."
                    if engine.is_rootless
                    else "host.docker.internal instead."
                )
            )
        self._plan.notes.append(f"The container uses the host's network to reach {name}.")
        return [_HOST_NETWORK]

    def build_mount_options(self) -> list[str]:
        options = [] if "/state" in self._user_mounts else list(_STATE_MOUNT)
        options += self._mounts.iter_options(list(self._user_mounts))
        config_directory = get_app_dir("config").resolve()
        if config_directory.is_dir() and self._mounts.contains_path(config_directory.parent):
            # It contains the secrets of every entry.
            target = to_container_path(str(config_directory))
            options += ["--mount", format_mount(["type=tmpfs", f"target={target}"])]
        return options

    def iter_deny_arguments(self) -> Iterator[str]:
        """Deny the host's app directories inside mounts: the image protects only /state."""
        if isinstance(self._settings, PathSettings):
            directories = (get_app_dir(kind).resolve() for kind in ("config", "state", "cache"))
            for directory in dict.fromkeys(directories):
                if self._mounts.contains_path(directory):
                    yield from ("--deny", to_container_path(str(directory)))

    def _require_something_to_serve(self) -> None:
        plan = self._plan
        options = list_options(plan.server)
        takes_directories = any(option.positional and option.is_path for _, option in options)
        if takes_directories and not self._mounts.has_directory():
            raise ToolError(
                "--docker needs a directory to serve: a container cannot see the client's roots "
                "or the working directory. Pass one as an argument."
            )
        has_file = any(argument.option.mount == "ro" for argument in plan.arguments)
        has_variable = any(name in plan.env for _, o in options if o.is_path for name in o.env)
        if "login" in plan.server.commands and not (plan.secrets.env or has_file or has_variable):
            raise ToolError(
                "A container cannot read the saved login. Pass a credentials file "
                f"(see `{plan.server.command} --help`), or omit --docker."
            )

    def _build_setup_arguments(self) -> list[str]:
        server = self._plan.server
        if not server.container_setup:
            return []
        setup = server.container_setup(self._settings)
        for path in setup.paths:
            self._mounts.add_mount(_resolve_path(path), writable=not self._settings.read_only)
        arguments = to_argv(
            self._map_argument(argument) if argument.option.is_path else argument
            for argument in iter_arguments(server, setup.arguments)
        )
        for path in setup.read_only_paths:
            target = self._mounts.add_mount(path, writable=False)
            arguments = [argument.replace(path, target) for argument in arguments]
        return arguments

    def _map_argument(self, argument: ServerArgument) -> ServerArgument:
        field, option, value = argument
        if not value:
            return argument
        return argument._replace(
            value=self._map_value(field.flag, option, value, commas=option.commas)
        )

    def _map_value(self, name: str, option: Option, value: str, *, commas: bool) -> str:
        """Mount a path option. Translate a path in any other value, such as a --deny rule."""
        if option.is_path and option.mount != "none":
            writable = option.mount == "rw" or not (option.mount or self._settings.read_only)
            return ",".join(
                self._mounts.add_existing_path(_resolve_path(path), writable=writable)
                for path in (value.split(",") if commas else [value])
            )
        if value.startswith(("~/", "~\\")) or Path(value).is_absolute():
            return to_container_path(_resolve_path(value))
        if "://" in value or option.env:
            self._inspect_connection(name, value)
        return value

    def _inspect_connection(self, name: str, value: str) -> None:
        """Mount the files that `value` names, and record whether it needs the host's loopback."""
        for parameter, path in iter_referenced_paths(value):
            if not (path.startswith("/") and os.path.exists(path)):
                raise ToolError(
                    f"{parameter} in {name} must be an existing absolute POSIX path, so that it "
                    "can be mounted in the container. Correct it, or omit --docker."
                )
            self._mounts.add_mount(path, writable=False)
        inherits_host = any(
            self._is_host_file_variable(variable) and variable.endswith("HOST")
            for variable in self._plan.env
        )
        if uses_default_socket(value) and not inherits_host:
            raise ToolError(
                f"{name} has no host, and a container cannot find this machine's default socket. "
                "Add a host, or ?host=SOCKET_DIRECTORY."
            )
        if is_loopback_address(value):
            self._loopback_settings.append(name)

    def _read_secret(self, file_variable: str) -> str:
        secrets = self._plan.secrets
        if value := secrets.get_unsaved_value(file_variable):
            return value
        with suppress(OSError):  # `doctor` reports a missing file.
            return Path(secrets.env[file_variable]).read_text(errors="replace").strip()
        return ""

    def _is_host_file_variable(self, name: str) -> bool:
        """Return whether the variable comes from the host's shell and may name a file there."""
        patterns = (*_CERTIFICATE_VARIABLES, *self._plan.server.inherited_env)
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    def _get_shell_env(self) -> dict[str, str]:
        names = ["TZ", *(_CERTIFICATE_VARIABLES if self._plan.server.open_world else ())]
        # TZ=:/etc/localtime would name the image's file.
        values = {name: os.environ.get(name, "") for name in names}
        return {name: value for name, value in values.items() if value and value[0] != ":"}


def _get_default_env() -> dict[str, str]:
    import tzlocal

    with suppress(LookupError, OSError, ValueError):
        if name := tzlocal.get_localzone_name():
            return {"TZ": name}
    return {}


def _resolve_path(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))
