"""Job logs in the format of GitHub's runner."""

from .fake import Job

_CLEANUP_LINES = ["Post job cleanup.", *["[command]/usr/bin/git config --unset-all x"] * 600]


def build_job(*steps, name="test", conclusion="failure"):
    """Build a job from steps of (command, conclusion, lines), each lasting one minute."""
    chunks, step_records = ["\ufeff"], []

    def write_lines(minute, lines):
        chunks.extend(f"2026-01-02T03:{minute:02}:30.1234567Z {line}\n" for line in lines)

    for minute, (command, step_conclusion, lines) in enumerate(steps):
        write_lines(
            minute, [f"##[group]Run {command}", f"\x1b[36;1m{command}\x1b[0m", "##[endgroup]"]
        )
        write_lines(minute, lines)
        started_at, completed_at = (
            f"2026-01-02T03:{minute:02}:{second}Z" for second in ("00", "59")
        )
        step_records.append((command, step_conclusion, started_at, completed_at))
    write_lines(len(steps), _CLEANUP_LINES)
    return Job(name, conclusion, "".join(chunks).encode(), step_records)


def generate_passing_lines(lines):
    return [f"ok   example/pkg/test_error_handling_{n}  0.01s" for n in range(lines)]


EXIT_LINE = "##[error]Process completed with exit code 1."
