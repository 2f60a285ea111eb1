import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_github.actions import job_log, log_excerpts

from .fake import Job, Response
from .job_logs import EXIT_LINE, build_job, generate_passing_lines
from .response_parsers import extract_untrusted

GO_FAILURE = ["\x1b[31m--- FAIL: TestTotal (0.00s)\x1b[0m", "    total_test.go:9: got 3, want 4"]


def extract_excerpt(log):
    markers = log_excerpts.find_error_markers(log, [])
    return log_excerpts.select_excerpt(log_excerpts.rank_excerpt_lines(log, markers, 3000), 3000)


def test_job_logs_include_an_error_far_above_the_exit_code(host, site, github):
    job = build_job(
        ("make lint", "success", ["error: allowed to fail", "##[error]Exit code 7."]),
        (
            "go test ./...",
            "failure",
            [*generate_passing_lines(5000), *GO_FAILURE, *generate_passing_lines(5000), EXIT_LINE],
        ),
    )
    run = site.add_run(Job("build"), job)
    result = host.call("get_job_logs", run_id=run.id)
    assert f"job {job.id} (run {run.id}) failure test at step: go test ./..." in result
    assert "5009: TestTotal\n  total_test.go:9: got 3, want 4\n" in result
    assert "##[group]Run go test ./..." in result and f"{EXIT_LINE}\n</untrusted-data>" in result
    assert not any(noise in result for noise in ("allowed to", "git config", "2026-", "\x1b"))
    assert len(result) < 4000
    assert ["Authorization" in headers for headers in github.downloads] == [False]


@pytest.mark.parametrize(
    "failure_line",
    [
        "FAILED tests/test_cart.py::test_total - assert 3 == 4",
        "ValueError: no such colour",
        "error[E0308]: mismatched types",
        "src/a.ts(3,1): error TS2322: Type 'string' is not assignable",
        "main.c:3:1: fatal error: a.h: No such file or directory",
        "thread 'main' panicked at src/main.rs:2:5:",
        "java.lang.IllegalStateException: closed",
        "[ERROR] Failed to execute goal",
        "npm ERR! code ELIFECYCLE",
        "not ok 4 - adds up",
        "    ✕ adds up (3 ms)",
    ],
)
def test_excerpt_recognizes_failure_lines_of_each_language(failure_line):
    job = build_job(
        (
            "make",
            "failure",
            [*generate_passing_lines(200), failure_line, *generate_passing_lines(200), EXIT_LINE],
        )
    )
    assert failure_line in [
        line.text for line in extract_excerpt(job_log.JobLog(io.BytesIO(job.log)))
    ]


def test_job_logs_include_every_failed_job(host, site):
    noisy = ["x" * 3000] * 50
    jobs = [
        build_job(("test", "failure", [*noisy, f"error: number {n}", EXIT_LINE])) for n in range(6)
    ]
    run = site.add_run(*jobs, Job("stopped early", "cancelled"), Job("lost", "failure", None))
    first, second = host.pages("get_job_logs", run_id=run.id)
    assert all(f"error: number {n}" in (first if n < 4 else second) for n in range(6))
    assert "has no log" in second and "stopped early" not in first + second


def test_job_logs_show_the_last_output_of_a_timed_out_job(host, site):
    lines = [
        *generate_passing_lines(100),
        "waiting for the database",
        "##[error]The operation was canceled.",
    ]
    run = site.add_run(build_job(("test", "cancelled", lines), conclusion="cancelled"))
    assert "waiting for the database" in host.call("get_job_logs", run_id=run.id)


def test_job_logs_without_errors_end_before_the_cleanup(host, site):
    job = build_job(
        ("deploy", "success", [*generate_passing_lines(100), "10%\r50%\rDeployed"]),
        conclusion="success",
    )
    run = site.add_run(job)
    assert extract_untrusted(host.call("get_job_logs", job_id=job.id)).endswith("\nDeployed\n")
    assert "none failed" in host.call("get_job_logs", run_id=run.id)


def test_job_logs_support_search_and_start_line(host, site):
    site.add_run(
        job := build_job(
            ("test", "failure", [*generate_passing_lines(3000), *GO_FAILURE, EXIT_LINE])
        )
    )
    matches = host.call("get_job_logs", job_id=job.id, search="TOTAL_test")
    assert extract_untrusted(matches) == f"3005:{GO_FAILURE[1]}\n"
    lines = extract_untrusted(
        *host.pages("get_job_logs", job_id=job.id, start_line=2000)
    ).splitlines()
    assert [int(line.partition(":")[0]) for line in lines] == list(range(2000, 3608))
    assert "No such line" in host.call("get_job_logs", job_id=job.id, search="absent")


def test_job_logs_explain_a_missing_log(host, site):
    site.add_run(running := Job("test", None), empty := Job("test", "failure"))
    assert "has not ended" in host.refusal("get_job_logs", job_id=running.id)
    assert "0 of 0 lines" in host.call("get_job_logs", job_id=empty.id)
    assert "may be invalid" in host.call("get_job_logs", run_id=site.add_run().id)
    assert "run_id or job_id" in host.refusal("get_job_logs")


def test_job_logs_report_http_410_as_expired(host, site, github):
    site.add_run(job := Job("test", "failure"))
    github.inject_failure("GET /logs", Response(410, {"message": "Server Error"}))
    assert host.refusal("get_job_logs", job_id=job.id).endswith("has no log: it has expired.")


def test_log_line_numbers_survive_a_multi_megabyte_line():
    log = job_log.JobLog(io.BytesIO(b"one\n" + b"x" * 3_000_000 + f"\n{EXIT_LINE}".encode()))
    lines = extract_excerpt(log)
    assert [(line.number, line.text[:3]) for line in lines] == [(1, "one"), (2, "xxx"), (3, "##[")]


@given(st.lists(st.text("abB é", max_size=7), max_size=30), st.integers(1, 32), st.booleans())
def test_log_block_size_does_not_affect_lines(texts, first, has_final_newline):
    data = "\n".join(texts).encode() + (b"\n" if has_final_newline else b"")
    expected = list(enumerate(data.decode().splitlines(), 1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job_log, "_BLOCK_BYTES", 16)
        log = job_log.JobLog(io.BytesIO(data))
        assert log.line_count == len(expected)
        assert [(line.number, line.text) for line in log.iter_lines(first)] == expected[first - 1 :]
        assert [
            (line.number, line.text) for line in log.iter_matching_lines(["B", "é"], first, True)
        ] == [line for line in expected[first - 1 :] if set(line[1]) & set("bBé")]


def test_workflow_runs_are_listed_read_and_rerun(host, site, github):
    site.add_run(Job("build"))
    run = site.add_run(job := build_job(("make", "failure", [EXIT_LINE])))
    assert ".github/workflows/ci.yml active" in host.call("list_workflows")
    listed = extract_untrusted(
        host.call("list_workflow_runs", workflow_id="ci.yml", status="failure")
    )
    assert listed.startswith(f"run {run.id} failure") and listed.count("\n") == 1
    assert f"job {job.id} failure test at step: make" in host.call(
        "get_workflow_run", run_id=run.id
    )
    host.call("rerun_workflow_run", run_id=run.id)
    assert github.list_requests("POST")[-1].endswith("/rerun-failed-jobs")
    assert "(attempt 2)" in host.call("list_workflow_runs")


def test_run_workflow_sends_inputs_as_strings(host, site):
    path = ".github/workflows/ci.yml"
    result = host.call("run_workflow", workflow_id=path, inputs={"level": 2, "dry": True})
    (run,) = site.runs
    assert f"as run {run.id}" in result and (run.branch, run.inputs) == (
        "main",
        {"level": "2", "dry": "true"},
    )


def test_job_id_from_a_log_or_check_is_accepted_by_rerun(host, site, github):
    run = site.add_run(job := build_job(("make", "failure", [EXIT_LINE])))
    assert f"job {job.id} (run {run.id})" in host.call("get_job_logs", job_id=job.id)
    assert f"job {job.id} of run {run.id}" in host.call("rerun_workflow_run", job_id=job.id)
    assert github.list_requests("POST") == [f"POST /repos/acme/site/actions/jobs/{job.id}/rerun"]
    assert "belongs to run" in host.refusal("rerun_workflow_run", job_id=job.id, run_id=1)
    assert "Pass run_id" in host.refusal("rerun_workflow_run")


def test_run_is_cancelled_once_and_listed_as_cancelled(host, site, github):
    site.add_run(Job("other"))
    run = site.add_run(Job("build", None))
    assert "is cancelling" in host.call("cancel_workflow_run", run_id=run.id)
    assert "already completed (cancelled)" in host.call("cancel_workflow_run", run_id=run.id)
    assert len(github.list_requests("POST")) == 1
    (row,) = extract_untrusted(host.call("list_workflow_runs", status="cancelled")).splitlines()
    assert row.startswith(f"run {run.id} cancelled")
