"""Configures a real host, has it call tools, and prints its output.

It runs in a network namespace that has only loopback, in a temporary HOME directory.
"""

import json
import os
import socket
import subprocess
import sys
import sysconfig
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

from toolcrib_cli.discovery import load_server
from toolcrib_shared.testing import serve_http

from .launchers import HOSTS, write_file
from .model import ScriptedModelHandler

GITHUB_TOKEN, REMOTE_TOKEN = "a-sample-github-token", "a-sample-remote-token"
CLINE_CONFIG = ".cline/data/settings/cline_mcp_settings.json"
ENTRY_SCRIPT = [
    ("near", "read_text_file", {"path": "near.txt"}),
    ("github", "get_me", {}),
    ("toolcrib", "files_read_text_file", {"path": "all.txt"}),
    ("far", "read_text_file", {"path": "far.txt"}),
]
PLUGIN_SCRIPT = [
    ("plugin_filesystem", "read_text_file", {"path": "near.txt"}),
    ("plugin_github", "get_me", {}),
]


class ModelAndGitHubHandler(ScriptedModelHandler):
    def do_GET(self):
        if self.path != "/github/user" or self.headers["Authorization"] != f"Bearer {GITHUB_TOKEN}":
            return self.send_error(401)
        return self.send_body("application/json", json.dumps({"login": "from-a-saved-secret"}))


def run_toolcrib(*argv, **env):
    command = [Path(sysconfig.get_path("scripts"), "toolcrib"), *argv]
    subprocess.run(command, env=os.environ | env, check=True, stdout=subprocess.DEVNULL)


def run_host(command, env):
    env = os.environ | env | {"TOOLCRIB_FAR_TOKEN": REMOTE_TOKEN, "DO_NOT_TRACK": "1"}
    subprocess.run(command, env=env, cwd="project", stdin=subprocess.DEVNULL, timeout=400)


def use_entries(host, url, command, env):
    write_file("served/far.txt", "over-http")
    write_file("combined/all.txt", "through-serve")
    token = {"TOOLCRIB_AUTH_TOKEN": REMOTE_TOKEN}
    with serve_http(load_server("filesystem"), "served", env=token) as served:
        run_toolcrib("install", host, "filesystem", "my files", "--name", "near")
        run_toolcrib("install", host, "filesystem", "--url", served.url, "--name", "far")
        run_toolcrib(
            "install", host, "github", "--api-url", f"{url}/github", GITHUB_TOKEN=GITHUB_TOKEN
        )
        run_toolcrib("add", "filesystem", "combined", "--name", "files")
        run_toolcrib("install", host, "--all")
        # An entry that fails at start-up must not stop the host.
        run_toolcrib("add", "git", "--config", "deleted.toml")
        run_toolcrib("install", host, "--all", "--config", "deleted.toml", "--name", "broken")
        os.remove("deleted.toml")
        if host == "cline":  # Its default of 10 s would make the test depend on an idle machine.
            config = json.loads((path := Path(CLINE_CONFIG)).read_text())
            for entry in config["mcpServers"].values():
                entry["timeout"] = 120
            write_file(path, config)
        run_host(command, env)


def use_plugins(marketplace, url, command, env):
    claude = command[0]
    run_host([claude, "plugin", "validate", marketplace], env)
    run_host([claude, "plugin", "marketplace", "add", marketplace], env)
    settings = {
        "filesystem": [f"dirs={Path('my files').absolute()}"],
        "github": [f"token={GITHUB_TOKEN}", f"api_url={url}/github"],
    }
    for name, pairs in settings.items():
        options = [f"--config={pair}" for pair in pairs]
        run_host([claude, "plugin", "install", f"{name}@toolcrib", *options], env)
    # uv must not read these from the project that Claude Code runs in.
    write_file("project/uv.toml", "invalid")
    write_file("project/.python-version", "3.8")
    run_host(command, env)


def main(host, modules, marketplace=None):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in a network namespace"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    model = ThreadingHTTPServer(("127.0.0.1", 0), ModelAndGitHubHandler)
    model.script = PLUGIN_SCRIPT if marketplace else ENTRY_SCRIPT
    url = f"http://127.0.0.1:{model.server_port}"
    threading.Thread(target=model.serve_forever, daemon=True).start()
    command, env = HOSTS[host][1](Path(modules), url)
    write_file("my files/near.txt", "over-stdio")
    Path("project").mkdir()
    if marketplace:
        use_plugins(marketplace, url, command, env)
    else:
        use_entries(host, url, command, env)


if __name__ == "__main__":
    main(*sys.argv[1:])
