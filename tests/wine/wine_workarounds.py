"""Installed as `sitecustomize`: disables the Windows APIs that Wine 8 implements incorrectly."""

import _winapi
import sys

sys.modules["_wmi"] = None  # `platform` falls back to the registry.
sys.modules["send2trash.win.modern"] = None  # IFileOperation. It falls back to SHFileOperation.
del _winapi.CopyFile2  # `shutil.copy2` falls back to reading and writing.


class NumPyBlocker:
    """Importing NumPy calls crealf, which aborts. Charts and semantic search are not tested."""

    def find_spec(self, name, path, target=None):
        if name == "numpy":
            raise ModuleNotFoundError("NumPy does not run under Wine 8", name=name)


sys.meta_path.insert(0, NumPyBlocker())  # Hypothesis fails on a None in sys.modules.
