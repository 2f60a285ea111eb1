"""get_job_logs names every failed test with its message, whatever output surrounds it."""

import re
import subprocess
import sys

import pytest

from toolcrib_shared.testing import build_minimal_env

from .fake import Job
from .job_logs import EXIT_LINE, build_job

NOISE = [f"ERROR: retry {n} failed, as this test expects" for n in range(300)]
# Abridged from runs of each tool, with the expected failures.
SAMPLES = {
    "go -v, parallel": (
        """=== RUN   TestA
=== PAUSE TestA
=== RUN   TestB/sub
    b_test.go:3: connecting
NOISE
=== CONT  TestA
##[error]    a_test.go:9: got 3, want 4
=== NAME  TestB/sub
    b_test.go:7:\x20
        \tError Trace:\tb_test.go:7
        \tError:      \tNot equal
=== NAME  TestOk
    ok_test.go:1: got an expected error
--- PASS: TestOk (0.00s)
NOISE
--- FAIL: TestA (0.00s)
--- FAIL: TestB (0.00s)
    --- FAIL: TestB/sub (0.00s)""",
        ["TestA\n  a_test.go:9: got 3, want 4", "TestB/sub\n  b_test.go:7:\n  Error: Not equal"],
    ),
    "go, build error and panic": (
        """b/b.go:2:23: undefined: missing
--- FAIL: TestPanics (0.00s)
panic: assignment to entry in nil map [recovered]

goroutine 18 [running]:
\t/src/p_test.go:3 +0x28""",
        ["b/b.go:2:23: undefined: missing", "TestPanics (/src/p_test.go:3)\n  panic: assignment"],
    ),
    "go -json": (
        r"""{"Action":"output","Test":"TestA","Output":"    a_test.go:9: wrong\n"}
{"Action":"output","Test":"TestOk","Output":"    a_test.go:1: fine\n"}
{"Action":"output","Test":"TestA","Output":"--- FAIL: TestA (0.00s)\n"}""",
        ["TestA\n  a_test.go:9: wrong"],
    ),
    "jest, repeated in its summary": (
        """FAIL ./cart.test.js
  ● Console
NOISE
  ● cart › adds

    Expected: 4
    Received: 3

    > 7 | expect(total()).toBe(4);
      at Object.toBe (cart.test.js:7:15)
"""
        * 2,
        ["cart › adds (cart.test.js:7)\n  Expected: 4\n  Received: 3\n"],
    ),
    "vitest, one error for two tests": (
        """ FAIL  a.test.ts > one
 FAIL  a.test.ts > two
Error: no database
 ❯ setup.ts:8:3""",
        [f"a.test.ts > {name} (setup.ts:8)\n  Error: no database" for name in ("one", "two")],
    ),
    "cargo": (
        """test tests::panics ... FAILED
test tests::returns ... FAILED
failures:

---- tests::panics stdout ----
NOISE
thread 'tests::panics' (7) panicked at src/lib.rs:17:8:
wrong total
note: run with `RUST_BACKTRACE=1`
---- tests::returns stdout ----
Error: "no rates"

failures:
    tests::panics
    tests::returns
test result: FAILED. 1 passed; 2 failed""",
        ["tests::panics (src/lib.rs:17:8)\n  wrong total\n", 'tests::returns\n  Error: "no rates"'],
    ),
    "maven": (
        """[ERROR] Tests run: 2, Failures: 1, Time elapsed: 0.2 s <<< FAILURE! - in shop.CartTest
[ERROR] shop.CartTest.adds -- Time elapsed: 0.01 s <<< FAILURE!
java.lang.AssertionError: expected:<4> but was:<3>
\tat org.junit.Assert.fail(Assert.java:89)
\tat shop.CartTest.adds(CartTest.java:9)""",
        ["shop.CartTest.adds (CartTest.java:9)\n  java.lang.AssertionError: expected:<4>"],
    ),
    "gradle in docker build": (
        """#12 3.41 > Task :test FAILED
#12 3.42 CartTest > adds() FAILED
#12 3.42     java.lang.IllegalStateException at CartTest.java:9
#12 3.43 BUILD FAILED in 15s""",
        ["CartTest > adds()\n  java.lang.IllegalStateException at CartTest.java:9\n"],
    ),
    "compilers": (
        """a.c:6:35: error: 'x' undeclared
a.c:7:1: warning: unused variable
A.java:7: error: cannot find symbol
  symbol:   variable y
a.ts(1,7): error TS2322: Wrong type
e: file:///a/B.kt:3:1 Unresolved reference
\x1b[91merror\x1b[0m[E0308]: mismatched types
 --> a.rs:6:37
  |     ^^ expected `u8`
error: aborting due to 1 previous error""",
        [
            "a.c:6:35: error",
            "A.java:7: error: cannot find symbol\n  symbol:   variable y",
            "a.ts(1,7): error TS2322",
            "e: file:///a/B.kt:3:1",
            "error[E0308]: mismatched types (a.rs:6:37)\n  expected `u8`",
        ],
    ),
}
PYTEST_MODULE = """
import pytest

@pytest.fixture
def database():
    raise OSError("no database")

def test_setup(database): pass

class TestCart:
    @pytest.mark.parametrize("n", range(40), ids="case - {}".format)
    def test_total(self, n):
        print("ERROR: expected by this test\\n" * 50)
        if n % 4 == 0:
            raise ValueError(f"mismatch {n}")
"""


def add_failed_job(site, lines):
    site.add_run(job := build_job(("test", "failure", [*lines, EXIT_LINE])))
    return job


@pytest.mark.parametrize("name", SAMPLES)
def test_each_failure_is_listed_once_with_its_message(host, site, name):
    output, failures = SAMPLES[name]
    lines = output.replace("NOISE", "\n".join(NOISE)).split("\n")
    result = host.call("get_job_logs", job_id=add_failed_job(site, [*NOISE, *lines, *NOISE]).id)
    assert re.search(rf"\n{len(failures)} failures?, by log line", result)
    assert all(re.search(rf"\n\d+: {re.escape(failure)}", result) for failure in failures), result
    assert len(result) < 6200


@pytest.mark.parametrize("options", ["-v -s", "-q --tb=native -rA", "--tb=short -rN --color=yes"])
def test_real_pytest_output_is_parsed(host, site, tmp_path, options):
    (tmp_path / "test_cart.py").write_text(PYTEST_MODULE)
    command = [sys.executable, "-m", "pytest", *options.split()]
    env = build_minimal_env({"COLUMNS": "60", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    output = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout
    result = host.call("get_job_logs", job_id=add_failed_job(site, output.splitlines()).id)
    assert "\n11 failures," in result and re.search(
        r"test_setup .*\n  OSError: no database", result
    )
    for n in range(0, 40, 4):
        assert re.search(
            rf"test_total\[case - {n}\] \(.*py:15\)\n  ValueError: mismatch {n}\n", result
        )


def test_failures_beyond_the_first_result_continue_with_the_cursor(host, site):
    lines = [line for n in range(700) for line in (f"A > test{n} FAILED", f"    Error: number {n}")]
    pages = host.pages("get_job_logs", job_id=add_failed_job(site, [*lines, *NOISE]).id)
    assert "700 failures" in pages[0] and 5000 < len(pages[0]) < 6200
    listed = re.findall(r"A > test(\d+)\n  Error: number \1\n", "".join(pages))
    assert listed == [str(n) for n in range(700)]


def test_matrix_jobs_with_the_same_failures_list_them_once(host, site):
    step = ("test", "failure", ["A > adds FAILED", "    Error: wrong", *NOISE, EXIT_LINE])
    run = site.add_run(*(build_job(step) for _ in range(4)), Job("lint"))
    result = host.call("get_job_logs", run_id=run.id)
    assert result.count("A > adds") == 1
    assert result.count(f"The same failures as job {run.jobs[0].id}.") == 3
