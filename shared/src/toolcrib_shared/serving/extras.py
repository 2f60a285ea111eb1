"""Error messages for optional dependencies that are not installed."""

from ..errors import ToolError

MODULES_BY_EXTRA = {
    "text": "chardet",
    "files": "chardet filelock send2trash",
    "documents": "anydoc cachetools chardet lxml openpyxl pi_heif PIL psutil pypdfium2 "
    "python_calamine xlrd",
    "tables": "duckdb",
    "http": "cachetools httpx",
    "tracing": "opentelemetry",
    "crash-reports": "sentry_sdk",
}


def build_missing_module_error(error: ModuleNotFoundError) -> ToolError:
    """Name the extra of toolcrib-shared that provides the missing module, if one does."""
    module = (error.name or "unknown").partition(".")[0]
    extras = [extra for extra, modules in MODULES_BY_EXTRA.items() if module in modules.split()]
    dependency = " or ".join(f"toolcrib-shared[{extra}]" for extra in extras) or "its package"
    return ToolError(
        f"The Python module {module} is not installed. "
        f"Add {dependency} to the server's dependencies and reinstall it.",
        code="missing_dependency",
    )
