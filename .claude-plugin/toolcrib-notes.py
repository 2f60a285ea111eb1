# /// script
# requires-python = ">=3.11,<3.15"
# dependencies = ["toolcrib-notes[semantic]"]
# [tool.uv.sources]
# toolcrib-notes = { path = "../servers/notes", editable = true }
# ///
"""Starts the server with the values of the host's settings form. Generated."""

from toolcrib_notes import SERVER
from toolcrib_shared.settings_form import run_with_form

if __name__ == "__main__":
    run_with_form(SERVER)
