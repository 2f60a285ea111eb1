"""PostgreSQL's own parser and scanner, made safe for SQL of any length and depth."""

import importlib
import json
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from toolcrib_shared import ToolError, size

from ..db.errors import SqlError
from ..db.types import decode_text

Node = dict[str, Any]
MAX_SQL_BYTES = 250_000
# The library recurses once for each term of `1+1+…`, and does not check its stack.
MAX_INLINE_PARSE_BYTES = 2_000
_PARSER_STACK_BYTES = 200 * 2**20
_STACK_SIZE_LOCK = threading.Lock()
_JSON_TOKEN = re.compile(r'[{}\[\]]|"(?:[^"\\]|\\.)*"|[^,:{}\[\]"]+')
MAX_TREE_DEPTH = 50_000  # Several times what PostgreSQL can run with its default stack.
MAX_IDENTIFIER_BYTES = 63
_TYPE_OR_FUNCTION_KEYWORD = 3  # In libpg_query's KeywordKind, only RESERVED_KEYWORD follows it.


class Token(NamedTuple):
    text: str
    start: int
    """The byte offset."""
    name: str
    """The identifier or keyword, folded as PostgreSQL folds it; empty for any other token."""
    is_reserved: bool
    """Whether it is a keyword that cannot be a table alias."""

    @property
    def word(self) -> str:
        """The lowercase text. A quoted identifier never equals a keyword or an operator."""
        return self.text.lower()


def _import_postgast() -> Any:
    return importlib.import_module("postgast")  # By name, since mypy cannot read its stubs.


def _encode_sql(sql: str) -> bytes:
    if re.search("[\0\ud800-\udfff]", sql):
        raise ToolError("sql must not contain NUL or an unpaired surrogate.")
    if len(encoded := sql.encode()) > MAX_SQL_BYTES:
        raise ToolError(f"sql exceeds {size(MAX_SQL_BYTES)}. Shorten it.")
    return encoded


def parse_sql(sql: str) -> list[Node]:
    """Return each statement as `{"stmt": tree}`, with its byte offset and length."""
    if len(encoded := _encode_sql(sql)) <= MAX_INLINE_PARSE_BYTES:
        text = _parse_to_json(encoded)
    else:
        with ThreadPoolExecutor(1) as executor:
            with _STACK_SIZE_LOCK:
                default_size = threading.stack_size(_PARSER_STACK_BYTES)
                try:
                    future = executor.submit(_parse_to_json, encoded)
                finally:
                    threading.stack_size(default_size)
            text = future.result()
    try:
        tree = json.loads(text)
    except RecursionError:
        tree = load_deep_json(text)
    statements: list[Node] = tree.get("stmts", [])
    return statements


def _parse_to_json(sql: bytes) -> str:
    # postgast's own `parse` goes through protobuf, which fails at a depth of 48 terms.
    lib = _import_postgast().native.lib
    result = lib.pg_query_parse(sql)
    try:
        if result.error:
            error = result.error.contents
            message = decode_text(error.message)
            raise SqlError("42601", message, position=error.cursorpos, sql=sql.decode())
        return str(result.parse_tree.decode(errors="replace"))
    finally:
        lib.pg_query_free_parse_result(result)


def load_deep_json(text: str) -> Any:
    """Decode the parser's compact JSON without recursion."""
    stack: list[list[Any]] = [[]]
    for match in _JSON_TOKEN.finditer(text):
        if (token := match[0]) in "{[":
            stack.append([])
            if len(stack) > MAX_TREE_DEPTH:
                raise ToolError("The SQL nests too deeply. Use IN or VALUES for a long list.")
        elif token in "}]":
            items = stack.pop()
            stack[-1].append(
                items if token == "]" else dict(zip(items[::2], items[1::2], strict=True))
            )
        else:
            stack[-1].append(json.loads(token))
    return stack[0][0]


def iter_fields(tree: Any) -> Iterator[tuple[str, Any]]:
    """Yield every key and value of `tree`, at any depth."""
    pending = [tree]
    while pending:
        if isinstance(node := pending.pop(), dict):
            yield from node.items()
            pending += node.values()
        elif isinstance(node, list):
            pending += node


def scan_sql(sql: str) -> list[Token]:
    """Return the tokens of `sql`, without comments."""
    encoded, postgast = _encode_sql(sql), _import_postgast()
    try:
        raw_tokens = postgast.scan(sql).tokens
    except postgast.PgQueryError as error:
        raise SqlError("42601", error.message) from None
    tokens = []
    for token in raw_tokens:
        text = encoded[token.start : token.end].decode(errors="replace")
        if not text.startswith(("--", "/*")):
            tokens.append(
                Token(
                    text,
                    token.start,
                    _fold_identifier(text),
                    token.keyword_kind >= _TYPE_OR_FUNCTION_KEYWORD,
                )
            )
    return tokens


def _fold_identifier(token: str) -> str:
    if token.startswith('"'):
        name = token[1:-1].replace('""', '"').encode()
    elif re.fullmatch(r"(?![0-9$])[0-9A-Za-z_$\x80-\U0010ffff]+", token):
        name = token.encode().lower()
    else:
        return ""
    return name[:MAX_IDENTIFIER_BYTES].decode(errors="ignore")
