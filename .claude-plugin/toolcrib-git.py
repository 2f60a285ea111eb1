# /// script
# requires-python = ">=3.11,<3.15"
# dependencies = ["toolcrib-git"]
# [tool.uv.sources]
# toolcrib-git = { path = "../servers/git", editable = true }
# ///
"""Starts the server with the values of the host's settings form. Generated."""

from toolcrib_git import SERVER
from toolcrib_shared.settings_form import run_with_form

if __name__ == "__main__":
    run_with_form(SERVER)
