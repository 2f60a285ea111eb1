"""`toolcrib serve`: the config file, naming, isolation and shared path rules."""

import json
import re
import subprocess

import mcp_types as types
import pytest
from mcp import MCPError

from toolcrib_cli.serve import SERVER, get_default_config_path, list_served_tools, load_config
from toolcrib_shared import ToolError
from toolcrib_shared.testing import (
    FakeResponse,
    build_minimal_env,
    command_of,
    connect,
    get_text,
    serve_fake,
    spawn,
)


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "project [1]"
    (root / "vault" / "Diary").mkdir(parents=True)
    (root / "vault" / "Plan.md").write_text("A public plan.\n")
    (root / "vault" / "Diary" / "Monday.md").write_text("A confidential entry.\n")
    (root / "dump.sql").write_text("A confidential row.\n")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Start"]):
        subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)
    return root


def write_config(path=None, /, **servers):
    """Write one table per keyword. A list is its `args`."""
    path = path or get_default_config_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = []
    for name, table in servers.items():
        table = table if isinstance(table, dict) else {"args": table}
        lines.append(f"[servers.{name}]")
        lines += [
            f"env.{k} = {json.dumps(v, default=str)}" for k, v in table.pop("env", {}).items()
        ]
        lines += [f"{key} = {json.dumps(value, default=str)}" for key, value in table.items()]
    path.write_text("\n".join(lines))
    return path


def test_tools_and_prompts_are_prefixed_once(project):
    write_config(filesystem=[project], git=[project], work={"server": "git", "args": [project]})
    with spawn(SERVER) as host:
        names = list(host.tools())
        assert {"filesystem_read_text_file", "git_status", "work_git_status"} <= set(names)
        assert names == [tool.name for tool in list_served_tools([])]
        assert host.call("filesystem_read_text_file", path="vault/Plan.md") == "A public plan.\n"
        assert host.call("work_git_status") == host.call("git_status")
        prompts = host.run(host.client.list_prompts).prompts
        assert {prompt.name.partition("_")[0] for prompt in prompts} == {"git", "work"}
        with pytest.raises(MCPError, match="Did you mean filesystem_read_text_file"):
            host.result("read_text_file", path="a")


def test_resources_and_completion_reach_every_instance(project, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "Recipe.md").write_text("Soup.\n")
    write_config(notes=[project / "vault"], home={"server": "notes", "args": [other]}, drive=[])
    with connect(SERVER) as host:
        uris = [resource.uri for resource in host.run(host.client.list_resources).resources]
        assert {"note:///Plan.md", "note:///Recipe.md"} <= set(uris)
        assert (
            host.run(host.client.read_resource, "note:///Recipe.md").contents[0].text == "Soup.\n"
        )
        templates = host.run(host.client.list_resource_templates).resource_templates
        assert len({template.uri_template for template in templates}) == len(templates)
        reference = types.ResourceTemplateReference(uri="note:///{+path}")
        result = host.run(host.client.complete, reference, {"name": "path", "value": "Rec"})
        assert result.completion.values == ["Recipe.md"]


@pytest.mark.parametrize("legacy", [False, True])
def test_client_roots_apply_to_a_server_without_directories(project, legacy):
    write_config(filesystem=[], notes=[project / "vault", "--deny", "./Diary"])
    with connect(SERVER, roots=[project], legacy=legacy) as host:
        assert host.call("filesystem_read_text_file", path="vault/Plan.md") == "A public plan.\n"
        assert host.refusal("filesystem_read_text_file", path="vault/Diary/Monday.md")


def test_common_flags_combine_with_each_servers_own(project):
    write_config(filesystem=[project, "--tools", "read_text_file,write_file"], git=[project])
    with connect(SERVER, "--read-only", "--tools", "filesystem_*,git_status,git_add") as host:
        assert list(host.tools()) == ["filesystem_read_text_file", "git_status"]
    with pytest.raises(ToolError, match="Did you mean git_push"):
        connect(SERVER, "--exclude-tools", "git_psh")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--no-such-flag"], "unrecognized arguments: --no-such-flag"),
        (["--timeout", "0"], "--timeout must be at least 1"),
        (["--tools", "git_stats"], "Did you mean git_status"),
        (["--audit-log", "log"], "--audit-log applies to the process"),
    ],
)
def test_misconfigured_server_reports_from_its_tools_while_others_work(project, arguments, message):
    write_config(filesystem=[project], git=[project, *arguments])
    with connect(SERVER) as host:
        assert message in host.refusal("git_status")
        assert host.get_error_code("git_status") == "misconfigured"
        assert host.call("filesystem_read_text_file", path="vault/Plan.md")


def test_check_lists_each_server_and_fails_if_one_does(project):
    def run_check():
        command = command_of(SERVER, "--check")
        return subprocess.run(command, capture_output=True, text=True, env=build_minimal_env())

    write_config(filesystem=[project])
    assert run_check().stdout.startswith(f"filesystem: {project}\nTools: filesystem_")
    write_config(filesystem=[project], notes=[project / "missing"])
    completed = run_check()
    assert (completed.returncode, completed.stdout) == (1, f"filesystem: {project}\n")
    assert "notes: " in completed.stderr and "missing" in completed.stderr


def test_each_instance_gets_only_its_own_credential_and_all_are_masked(project, tmp_path):
    authorizations = []

    def handle_request(request):
        authorizations.append(request.headers["authorization"])
        return FakeResponse(200, [])

    (project / "log.txt").write_text("first-account-token second-account-token")
    (project / "token.txt").write_text("second-account-token")
    with serve_fake(handle_request) as url:
        common = {"server": "sentry", "args": ["--sentry-url", url, "--org", "acme"]}
        write_config(
            filesystem=[project],
            first=common | {"env": {"SENTRY_AUTH_TOKEN": "${FIRST}"}},
            second=common | {"env": {"SENTRY_AUTH_TOKEN_FILE": project / "token.txt"}},
            third=dict(common),
        )
        env = {"FIRST": "first-account-token", "SENTRY_AUTH_TOKEN": "process-token"}
        with connect(SERVER, env=env) as host:
            text = host.call("filesystem_read_text_file", path="log.txt")
            assert re.fullmatch(r"(\[secret:credential:\w+\] ?){2}", text)
            assert host.get_error_code("filesystem_read_text_file", path="token.txt") == "not_found"
            for name in ("first", "second", "third"):
                host.result(f"{name}_list_projects")
    assert list(dict.fromkeys(authorizations)) == [
        f"Bearer {n}-account-token" for n in ("first", "second")
    ]


@pytest.mark.parametrize(
    "rule", [["--private", "Diary"], ["--deny", "./Diary/*.md"], ["--deny", "Mon*"]]
)
def test_hidden_paths_bind_the_other_file_servers(project, rule):
    write_config(
        notes=[project / "vault", *rule], filesystem=[project, "--deny", "*.sql"], git=[project]
    )
    with connect(SERVER) as host:
        results = [
            host.result("filesystem_read_text_file", path="vault/Diary/Monday.md"),
            host.result("filesystem_grep_files", pattern="A"),
            host.result("git_show", revision="HEAD"),
            host.result("git_grep", pattern="A"),
        ]
    assert not any("confidential" in get_text(result) for result in results)
    assert all("public plan" in get_text(result) for result in results[1:])


def test_invalid_hiding_flag_disables_the_other_file_servers(project):
    write_config(notes=[project / "vault", "--privat", "Diary"], filesystem=[project])
    with connect(SERVER) as host:
        assert "same paths as notes" in host.refusal("filesystem_read_text_file", path="dump.sql")


def test_no_tool_can_write_the_config(project):
    config = project / "settings" / "servers.toml"
    write_config(config, filesystem=[project, "--allow", "*"], git=[project])
    before = config.read_text()
    with connect(SERVER, "--config", config) as host:
        host.refusal("filesystem_write_file", path=config, content="")
        host.refusal("filesystem_delete_file", path="settings", recursive=True)
        host.refusal("filesystem_move_file", source="settings", destination="moved")
        host.refusal("filesystem_move_file", source="dump.sql", destination=config, overwrite=True)
        assert "a checkout could replace it" in host.refusal("git_reset", mode="hard")
    assert config.read_text() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[server.git]", "line 1, server: Unknown key. Did you mean servers?"),
        ("[servers.git]\n\n# A comment\narg = []", "line 4, servers.git.arg: Unknown key"),
        ('[servers.git]\nargs = [\n"a",\n[],\n]', "line 2, servers.git.args: Expected an array"),
        (
            '[servers.git]\n[servers.git.env]\nA = "a"\nB = []',
            "line 4, servers.git.env.B: Expected",
        ),
        ("[servers.git]\n[servers.githb]", "line 2, servers.githb: No server named githb"),
        ('[servers.a]\r\nargs = []\r\nserver = "b"', "line 3, servers.a.server: No server"),
        ('[servers."My Git"]\nserver = "git"', "line 1, servers.My Git: The name"),
        ('[servers.git]\nargs = ["C:\\Users"]', "line 2, column 14). Write a Windows path"),
        ("servers = 1", "line 1, servers: Expected a table"),
    ],
)
def test_config_error_names_the_key_and_line(tmp_path, text, message):
    (tmp_path / "config.toml").write_text(text, newline="")
    with pytest.raises(ToolError, match=re.escape(message)):
        load_config(tmp_path / "config.toml")


def test_instructions_of_every_server_fit_the_host_limit():
    from toolcrib_cli.discovery import list_server_names

    write_config(**{name: [] for name in list_server_names()})
    with connect(SERVER, legacy=True) as host:
        instructions = host.client.instructions
    assert len(instructions) <= 2000
    assert all(f"\n{name}: " in instructions for name in list_server_names())
