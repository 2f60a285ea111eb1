"""What `scripts/generate` writes is current."""

from scripts import generate


def test_the_root_package_bundles_every_member():
    for path, text in generate.render_root_package().items():
        assert path.read_text("utf-8") == text, "run scripts/generate"


def test_reference_docs_are_current():
    for path, text in generate.render_references().items():
        assert path.read_text("utf-8") == text, f"run scripts/generate for {path}"
        assert path.suffix != ".md" or "| Argument | Environment variable | Description |" in text
