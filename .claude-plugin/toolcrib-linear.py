# /// script
# requires-python = ">=3.11,<3.15"
# dependencies = ["toolcrib-linear"]
# [tool.uv.sources]
# toolcrib-linear = { path = "../servers/linear", editable = true }
# ///
"""Starts the server with the values of the host's settings form. Generated."""

from toolcrib_linear import SERVER
from toolcrib_shared.settings_form import run_with_form

if __name__ == "__main__":
    run_with_form(SERVER)
