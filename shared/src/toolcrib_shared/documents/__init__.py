"""Documents, notebooks, archives, images and tables, parsed in worker processes.

Importing this package imports none of the parsing libraries.
"""

from .document import Document
from .formats import get_document_format, is_document, is_notebook, reject_document_write
from .images import MAX_MEDIA_BYTES, load_image
from .notebooks import edit_cell_sources
from .selection import Selection
from .tables.query import query_table
from .view import DocumentView, SectionText, document_lines, iter_outline_lines

__all__ = [
    "MAX_MEDIA_BYTES",
    "Document",
    "DocumentView",
    "SectionText",
    "Selection",
    "document_lines",
    "edit_cell_sources",
    "get_document_format",
    "is_document",
    "is_notebook",
    "iter_outline_lines",
    "load_image",
    "query_table",
    "reject_document_write",
]
