from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import pytest

from toolcrib_shared import Credential, Option, Secret, Server, Settings
from toolcrib_shared.settings_form import build_launch_template, build_user_config, parse_form


@dataclass(frozen=True, kw_only=True)
class FormSettings(Settings):
    deny: Annotated[Sequence[str], Option("Globs.", "GLOB")] = ()
    token: Annotated[Secret, Credential("A token.", ["TOKEN"])] = field(default_factory=Secret)
    dirs: Annotated[Sequence[str], Option("Roots.", "DIR", positional=True, is_path=True)] = ()
    key_path: Annotated[str | None, Option("A key.", "FILE", is_path=True)] = None
    db: Annotated[Sequence[str], Option("URLs.", "NAME=URL", secret_env="DB")] = ()
    timeout: Annotated[float, Option("A timeout.")] = 30


SERVER = Server(
    name="form", summary="", instructions="", settings=FormSettings, start=str, check=list, tools=[]
)


def submit_form(**values):
    """Expand the launch template as Claude Code does, and parse it."""
    defaults = {key: schema["default"] for key, schema in build_user_config(SERVER).items()}
    expansions = {
        f"${{user_config.{key}}}": "" if value == [] else str(value)
        for key, value in (defaults | values).items()
    }
    arguments, env = build_launch_template(SERVER)
    return parse_form(
        SERVER,
        [expansions.get(argument, argument) for argument in arguments],
        {name: expansions[placeholder] for name, placeholder in env.items()},
    )


def test_form_has_path_pickers_and_masks_secrets():
    config = build_user_config(SERVER)
    assert [(key, schema["type"]) for key, schema in config.items()] == [
        ("dirs", "directory"),
        ("token", "string"),
        ("deny", "string"),
        ("key_path", "file"),
        ("db", "string"),
        ("timeout", "number"),
        ("read_only", "boolean"),
        ("exclude_tools", "string"),
    ]
    assert [key for key, schema in config.items() if schema.get("sensitive")] == ["token", "db"]
    assert config["dirs"]["multiple"]


def test_blank_form_passes_nothing():
    assert submit_form() == ([], {})
    assert parse_form(SERVER, ["--dirs", "${user_config.dirs}"], {}) == ([], {})


def test_filled_form_reaches_the_settings():
    argv, env = submit_form(deny="*.{a,b}, -x ,", token=" t\n", timeout=1.5, read_only=True)
    settings = FormSettings.parse(argv, env)
    assert (settings.deny, settings.token.get()) == (("*.{a,b}", "-x"), "t")
    assert (settings.timeout, settings.read_only) == (1.5, True)


def test_secrets_are_not_in_the_process_arguments():
    assert build_launch_template(SERVER)[0] == ["--dirs", "${user_config.dirs}"]


@pytest.mark.parametrize(
    ("joined", "expected"),
    [
        ("/a b,/c, ~/d", ["/a b", "/c", "~/d"]),
        ("/work/Smith, Jones,/c", ["/work/Smith, Jones", "/c"]),
        (r"C:\a,b,D:\c,\\nas\d", [r"C:\a,b", r"D:\c", r"\\nas\d"]),
    ],
)
def test_joined_paths_are_split_only_before_an_absolute_path(joined, expected):
    assert submit_form(dirs=joined)[0] == expected


def test_existing_path_is_not_split(tmp_path):
    (directory := tmp_path / "a," / "b").mkdir(parents=True)
    assert submit_form(dirs=directory.as_posix())[0] == [directory.as_posix()]
