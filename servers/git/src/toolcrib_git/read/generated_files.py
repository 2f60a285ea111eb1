"""Identifies the files whose diff a reviewer does not read."""

from collections.abc import Sequence

from ..repo.repository import Repository

_LOCK_FILE_NAMES = frozenset(
    """
    .terraform.lock.hcl Cargo.lock Cartfile.resolved Chart.lock Gemfile.lock Gopkg.lock
    MODULE.bazel.lock Manifest.toml Package.resolved Pipfile.lock Podfile.lock bun.lock
    cabal.project.freeze composer.lock conan.lock conda-lock.yml deno.lock flake.lock glide.lock
    go.sum go.work.sum gradle.lockfile mix.lock npm-shrinkwrap.json package-lock.json
    packages.lock.json paket.lock pdm.lock pixi.lock pnpm-lock.yaml poetry.lock pubspec.lock
    pylock.toml renv.lock stack.yaml.lock uv.lock yarn.lock
    """.split()  # noqa: SIM905
)


def classify_generated_files(repo: Repository, names: Sequence[str]) -> dict[str, str]:
    """Map each lock file and `linguist-generated` file in `names` to a label."""
    values = repo.read_attribute("linguist-generated", names, include_unset=True)
    labels = {}
    for name in names:
        if values.get(name) in ("unset", "false"):
            continue
        if name.rpartition("/")[2] in _LOCK_FILE_NAMES:
            labels[name] = "lock file"
        elif name in values:
            labels[name] = "generated"
    return labels
