"""Extract the text of a PDF attachment."""

from toolcrib_shared.documents import Document, DocumentView


def extract_pdf_text(content: bytes, name: str) -> str:
    """Return the text of all pages, each after a line such as `[Page 3 of 9]`."""
    sections = DocumentView(Document(content, name)).iter_sections()
    return "".join(f"[{section.label}]\n{section.text.rstrip()}\n" for section in sections)
