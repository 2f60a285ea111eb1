"""Load a static embedding model in the background, downloading it once if necessary."""

import os
import re
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

from toolcrib_shared import ToolError, progress, size
from toolcrib_shared.folders import private_folder

DEFAULT_MODEL = "minishlab/potion-retrieval-32M"
LOAD_TIMEOUT_SECONDS = 30
"""How long a search waits for the model. The download continues afterwards."""
_RETRY_DELAY_SECONDS = 300
_HUB_TIMEOUT_SECONDS = 10
_WEIGHTS_FILE = "model.safetensors"
_MODEL_FILES = ("config.json", "tokenizer.json", _WEIGHTS_FILE)


class LoadedModel(NamedTuple):
    key: str
    """Identifies the weights, so that vectors of different models are never compared."""
    encoder: Any


class EmbeddingModel:
    def __init__(self, name_or_directory: str) -> None:
        self.name = name_or_directory
        self._lock = threading.Lock()
        self._future: Future[LoadedModel] | None = None
        self._started_at = 0.0
        self._downloaded_bytes = 0

    def start_loading(self) -> Future[LoadedModel]:
        with self._lock:
            future = self._future
            has_failed = future is not None and future.done() and future.exception() is not None
            is_retry_due = time.monotonic() - self._started_at > _RETRY_DELAY_SECONDS
            if future is None or (has_failed and is_retry_due):
                future = self._future = Future()
                self._started_at = time.monotonic()
                # A daemon thread, so that a download does not delay the server's exit.
                threading.Thread(target=self._run_loader, args=[future], daemon=True).start()
            return future

    def wait_until_loaded(self, timeout_seconds: float = LOAD_TIMEOUT_SECONDS) -> LoadedModel:
        """Return the model, or raise a ToolError that says why it is not available."""
        future = self.start_loading()
        while not wait([future], timeout=0.2).done:
            downloaded = size(self._downloaded_bytes)
            if time.monotonic() - self._started_at > timeout_seconds:
                raise ToolError(f"The model {self.name} is still loading ({downloaded} so far).")
            # The total stays within the range of the indexing progress, which is in percent.
            progress(100 + self._downloaded_bytes / 1e6, None, f"Loading {self.name}: {downloaded}")
        return future.result()

    def _run_loader(self, future: Future[LoadedModel]) -> None:
        try:
            future.set_result(self._load_model())
        except ImportError:
            message = (
                "--semantic needs the `semantic` extra: install toolcrib[semantic] or "
                "toolcrib-notes[semantic]."
            )
            future.set_exception(ToolError(message, code="missing_extra"))
        except Exception as error:  # The hub client and the model's libraries raise many types.
            reason = str(error).strip().partition("\n")[0][:300].rstrip(".")
            message = f"Cannot load --embedding-model {self.name}: {reason}."
            future.set_exception(ToolError(message, code="model_unavailable"))

    def _load_model(self) -> LoadedModel:
        from model2vec import StaticModel

        directory = os.path.expanduser(self.name)
        if not os.path.isdir(directory):
            if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.name):
                raise ToolError("it is neither a directory nor a Hugging Face name (owner/model)")
            directory = os.path.dirname([*map(self._fetch_file, _MODEL_FILES)][-1])
        weights = os.stat(os.path.join(directory, _WEIGHTS_FILE))
        encoder = StaticModel.from_pretrained(directory)
        encoder.encode([""])  # Builds the tokenizer now, while the vault is being indexed.
        return LoadedModel(f"{self.name} {weights.st_size} {weights.st_mtime_ns}", encoder)

    def _fetch_file(self, file_name: str) -> str:
        """Return the cached file's path. The hub is contacted only if the file is missing."""
        from huggingface_hub import hf_hub_download
        from tqdm import tqdm

        model = self

        class DownloadProgress(tqdm):  # type: ignore[misc]
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(disable=True)

            def update(self, n: float = 1) -> None:
                model._downloaded_bytes += int(n)

        options: dict[str, Any] = {"cache_dir": private_folder("cache", "models"), "token": False}
        with suppress(FileNotFoundError):
            return str(hf_hub_download(self.name, file_name, local_files_only=True, **options))
        options |= {"etag_timeout": _HUB_TIMEOUT_SECONDS, "tqdm_class": DownloadProgress}
        return str(hf_hub_download(self.name, file_name, **options))
