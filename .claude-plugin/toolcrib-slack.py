# /// script
# requires-python = ">=3.11,<3.15"
# dependencies = ["toolcrib-slack"]
# [tool.uv.sources]
# toolcrib-slack = { path = "../servers/slack", editable = true }
# ///
"""Starts the server with the values of the host's settings form. Generated."""

from toolcrib_shared.settings_form import run_with_form
from toolcrib_slack import SERVER

if __name__ == "__main__":
    run_with_form(SERVER)
