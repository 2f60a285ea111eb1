import subprocess
import sysconfig
from pathlib import Path


def run_toolcrib(*arguments):
    command = [Path(sysconfig.get_path("scripts"), "toolcrib"), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_tools_passes_arguments_to_the_server(tmp_path):
    listed = run_toolcrib("tools", "filesystem", "--", tmp_path, "--read-only").stdout
    assert "list_directory(path, sortBy?, cursor?)\n    List " in listed
    assert "[writes]" not in listed


def test_call_parses_each_value_by_its_schema(tmp_path):
    run_toolcrib("call", "filesystem", "write_file", "path=1", "content=2\n[3]", "--", tmp_path)
    result = run_toolcrib(
        "call", "filesystem", "read_text_file", "path=1", "tail=1", "--", tmp_path
    )
    assert (result.returncode, result.stdout) == (0, "[3]\n")


def test_output_is_escaped_for_a_non_unicode_terminal(tmp_path, monkeypatch):
    (tmp_path / "日").mkdir()
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    listed = run_toolcrib("call", "filesystem", "list_directory", "path=.", "--", tmp_path)
    command = Path(sysconfig.get_path("scripts"), "toolcrib-filesystem")
    checked = subprocess.check_output([command, tmp_path / "日", "--check"], text=True)
    assert "\\u65e5" in listed.stdout and "\\u65e5" in checked


def test_failures_exit_with_a_message(tmp_path):
    for arguments, message in (
        (["filesystem", "read_text_file", "path=gone", "--", tmp_path], "gone does not exist"),
        (["filesystem", "read_file"], "Did you mean read_text_file?"),
        (["filesytem", "x"], "Did you mean filesystem?"),
        (["filesystem", "x", "--", "--port", "x"], "--port must be a number"),
    ):
        result = run_toolcrib("call", *arguments)
        assert (
            result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr
        )
