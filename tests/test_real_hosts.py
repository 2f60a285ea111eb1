"""Real hosts from npm use toolcrib's entries and plugins, with no account and no network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from toolcrib_shared.testing import node, npm_install

from .real_hosts.launchers import HOSTS

ROOT = Path(__file__).parent.parent
# Captured before a test replaces HOME, where uv finds its settings and cache.
USER_ENVIRONMENT = dict(os.environ)
pytestmark = [pytest.mark.slow, pytest.mark.linux, pytest.mark.timeout(900)]


def run_driver(host, home, *arguments, **extra_env):
    directories = [os.path.dirname(node()), os.path.dirname(shutil.which("uv"))]
    path = os.pathsep.join([*directories, "/usr/bin:/bin:/usr/sbin:/sbin"])
    env = {"HOME": str(home), "PATH": path, "PYTHONPATH": str(ROOT), **extra_env}
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    # With a PID namespace too, nothing that the host starts outlives the test.
    isolated = ["unshare", *as_root, "--net", "--pid", "--mount-proc", "--kill-child"]
    driver = [sys.executable, "-m", "tests.real_hosts.driver", host, npm_install(HOSTS[host][0])]
    command = [*isolated, *driver, *arguments]
    return subprocess.run(command, env=env, cwd=home, capture_output=True, text=True)


@pytest.mark.parametrize("host", HOSTS)
def test_host_calls_tools_and_passes_results_to_its_model(host, tmp_path):
    result = run_driver(host, tmp_path)
    for result_text in ("over-stdio", "from-a-saved-secret", "through-serve"):
        assert result_text in result.stdout, result.stdout + result.stderr
    # Cline's CLI does not expand the token's variable, which the installer warns about.
    assert ("over-http" in result.stdout) == (host != "cline"), result.stdout + result.stderr


def test_claude_code_installs_plugins_and_calls_their_tools(tmp_path):
    marketplace = tmp_path / "toolcrib clone"
    for name in (".claude-plugin", "cli", "servers", "shared"):
        shutil.copytree(ROOT / name, marketplace / name, ignore=shutil.ignore_patterns("__py*"))
    shutil.copy(ROOT / "pyproject.toml", marketplace)
    cache = subprocess.check_output(["uv", "cache", "dir"], env=USER_ENVIRONMENT, text=True).strip()
    uv_env = {"UV_CACHE_DIR": cache, "UV_PYTHON": os.path.realpath(sys.executable)}
    for name in ("filesystem", "github"):  # A plugin's first start downloads its dependencies.
        command = [
            "uv",
            "sync",
            "-q",
            "--script",
            marketplace / f".claude-plugin/toolcrib-{name}.py",
        ]
        subprocess.run(command, env=USER_ENVIRONMENT | uv_env, cwd=marketplace, check=True)
    result = run_driver("claude-code", tmp_path, marketplace, **uv_env)
    for expected in ("Validation passed", "over-stdio", "from-a-saved-secret"):
        assert expected in result.stdout, result.stdout + result.stderr
