"""Builds and runs the images without a Docker engine: buildah, under chroot isolation."""

import json
import os
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parent.parent
BASE = "localhost/base"
_BASE_ARCHIVE = Path(tempfile.gettempdir(), "toolcrib-base-bookworm.tar")
_ORIGINAL_ENV = dict(os.environ)  # Before a test swaps HOME.


def _run_command(*command):
    process = subprocess.run(command, env=_ORIGINAL_ENV, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.strip()


class ImageStore:
    """A private image store, with a Debian base image that mmdebstrap builds locally."""

    def __init__(self, directory):
        self.directory = directory
        self.command = ["buildah", "--storage-driver", "vfs"]
        self.command += ["--root", str(directory / "images"), "--runroot", str(directory / "run")]
        if not _BASE_ARCHIVE.exists():
            options = ["--variant=minbase", "--skip=chroot/mount", "--format=tar"]
            options.append("--include=python3,python3-venv,ca-certificates")
            _run_command(
                "mmdebstrap", *options, "bookworm", partial_archive := f"{_BASE_ARCHIVE}.part"
            )
            os.replace(partial_archive, _BASE_ARCHIVE)
        container = self.run_buildah("from", "scratch")
        self.run_buildah("add", container, _BASE_ARCHIVE, "/")
        path = "PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
        self.run_buildah("config", "--env", path, container)
        self.run_buildah("commit", "--rm", container, BASE)

    def run_buildah(self, *arguments):
        return _run_command(*self.command, *arguments)

    @contextmanager
    def build_image(self, server, extras=""):
        name = f"toolcrib-{server}"
        # Use the host's CA certificates, in case the build is behind a TLS proxy.
        ca_mount = f"{ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt:ro"
        self.run_buildah(
            *(
                "build",
                "--isolation",
                "chroot",
                "--pull-never",
                "--tag",
                name,
                "--volume",
                ca_mount,
            ),
            *("--build-arg", f"BASE={BASE}", "--build-arg", f"SERVER={server}"),
            *("--build-arg", f"EXTRAS={extras}"),
            *("--file", ROOT / "docker" / "Dockerfile", ROOT),
        )
        container = self.run_buildah("from", "--pull-never", name)
        try:
            yield Image(self, name, container)
        finally:
            self.run_buildah("rm", container)
            self.run_buildah("rmi", name)


class Image:
    def __init__(self, store, name, container):
        self._store, self._container = store, container
        self.config = json.loads(store.run_buildah("inspect", "--type", "image", name))["OCIv1"][
            "config"
        ]
        # Depending on the other mounts, buildah would prefer an anonymous volume to our bind.
        store.run_buildah("config", "--volume", "/state-", container)
        self.root = Path(store.run_buildah("mount", container))
        # This isolation has no read-only root, but now only root can write outside the volumes.
        for name in ("tmp", "var/tmp", "run/lock"):
            (self.root / name).mkdir(exist_ok=True)
            (self.root / name).chmod(0o755)
        # Docker gives a new named volume the mode of the directory that it covers.
        self.state = Path(tempfile.mkdtemp(dir=store.directory))
        self.state.chmod((self.root / "state").stat().st_mode)

    def build_run_command(self, *arguments, user=None, mounts=None, env=None, program=None):
        """Return the argv that corresponds to `docker run -i`."""
        mounts = {"/state": self.state, **(mounts or {})}
        volumes = [f"{source}:{target}" for target, source in mounts.items()]
        options = ["--isolation=chroot", *(f"--volume={volume}" for volume in volumes)]
        options += [f"--env={name}={value}" for name, value in (env or {}).items()]
        options += [f"--user={user}"] if user else []
        container_argv = [*([program] if program else self.config["Entrypoint"]), *arguments]
        return [*self._store.command, "run", *options, self._container, "--", *container_argv]
