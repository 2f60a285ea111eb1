"""Index advice: candidates come from the plans, and hypopg estimates each one's benefit."""

import json
import math
import re
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import permutations, takewhile
from typing import Any, NamedTuple

from toolcrib_shared import ToolError, progress, size

from ..db.errors import SqlError
from ..db.transaction import ReadOnlyTransaction
from ..db.types import quote_identifier
from ..validation import ValidatedQuery
from .explain import HYPOPG_INSTALL_HINT, Hypopg, fetch_plan_lines

_CONDITIONS = ("Filter", "Index Cond", "Recheck Cond", "Hash Cond", "Merge Cond", "Join Filter")
_NAME = r'(?:"(?:[^"]|"")+"|[^\W\d][\w$]*)'
_STRING = re.compile(r"'(?:[^']|'')*'")
_COLUMN = re.compile(rf"(?:\b(lower|upper)\(\(?)?(?:({_NAME})\.)?({_NAME})")
_TABLE = """SELECT coalesce(pg_partition_root(c.oid), c.oid::regclass) AS label,
    ARRAY(SELECT quote_ident(attname) FROM pg_attribute
      WHERE attrelid = c.oid AND attnum > 0 AND c.oid || '.' || attnum <> ALL($2)) AS columns
  FROM pg_class c WHERE oid = $1::regclass AND oid >= 16384 AND relkind IN ('r', 'm')"""
MIN_COST_REDUCTION = 0.1
MAX_INDEXES = 5
MAX_PAIRED_KEYS = 5


class IndexCandidate(NamedTuple):
    table: str
    keys: tuple[str, ...]

    def __str__(self) -> str:
        return f"CREATE INDEX ON {self.table} ({', '.join(self.keys)});"


Candidates = dict[IndexCandidate, list[int]]
"""Maps each candidate to the indexes, in the query list, of the queries that read its table."""


class IndexEvaluation(NamedTuple):
    candidate: IndexCandidate
    size: int
    costs: list[float]


def recommend_indexes(
    transaction: ReadOnlyTransaction, queries: Sequence[ValidatedQuery]
) -> list[str]:
    deadline = time.monotonic() + transaction.policy.timeout
    plans = [_fetch_plan(transaction, query) for query in queries]
    candidates = _list_candidates(transaction, plans)
    if (hypopg := Hypopg.find_extension(transaction)) is None:
        single_column = [str(candidate) for candidate in candidates if len(candidate.keys) == 1]
        return [
            f"These are guesses from the plans, not checked. {HYPOPG_INSTALL_HINT}",
            *single_column,
        ]
    costs = [plan["Total Cost"] for plan in plans]
    lines = ["Checked with hypopg, each on top of those before. Costs are estimates."]
    for _ in range(MAX_INDEXES):
        evaluations = _evaluate_candidates(transaction, hypopg, queries, candidates, costs)
        before_deadline = takewhile(lambda evaluation: time.monotonic() < deadline, evaluations)
        useful = [
            t
            for t in before_deadline
            if max(_compute_reductions(costs, t.costs)) >= MIN_COST_REDUCTION
        ]
        if not useful:
            break
        best = max(useful, key=partial(_score_index, costs))
        hypopg.create_index(str(best.candidate))
        lines.append(
            f"{best.candidate} -- about {size(best.size)}; {_format_savings(costs, best.costs)}"
        )
        costs, candidates = best.costs, {t.candidate: candidates[t.candidate] for t in useful}
    if len(lines) == 1:
        lines = ["No index that was tried with hypopg lowers a query's cost by a tenth."]
    if time.monotonic() >= deadline:
        lines.append("The timeout expired before every candidate was tried. Pass fewer queries.")
    return lines


def _fetch_plan(transaction: ReadOnlyTransaction, query: ValidatedQuery) -> Any:
    try:
        return json.loads("".join(fetch_plan_lines(transaction, query, "VERBOSE, FORMAT JSON")))[0][
            "Plan"
        ]
    except RecursionError:
        raise ToolError("This query's plan nests too deeply to advise on.") from None


def _evaluate_candidates(
    transaction: ReadOnlyTransaction,
    hypopg: Hypopg,
    queries: Sequence[ValidatedQuery],
    candidates: Candidates,
    costs: Sequence[float],
) -> Iterator[IndexEvaluation]:
    for done_count, (candidate, query_indexes) in enumerate(candidates.items()):
        progress(done_count, len(candidates))
        try:
            index = hypopg.create_index(str(candidate))
        except SqlError:  # Such as a type with no B-tree ordering.
            continue
        new_costs = {
            number: _fetch_plan(transaction, queries[number])["Total Cost"]
            for number in query_indexes
        }
        hypopg.drop_index(index)
        yield IndexEvaluation(
            candidate, index.size, [new_costs.get(n, cost) for n, cost in enumerate(costs)]
        )


def _compute_reductions(before: Sequence[float], after: Sequence[float]) -> list[float]:
    return [
        1 - new_cost / old_cost if old_cost else 0
        for old_cost, new_cost in zip(before, after, strict=True)
    ]


def _score_index(costs: Sequence[float], evaluation: IndexEvaluation) -> float:
    """Sum the queries' log speedups, so that they weigh equally, minus a penalty per key."""
    speedups = (
        old_cost / new_cost
        for old_cost, new_cost in zip(costs, evaluation.costs, strict=True)
        if old_cost and new_cost
    )
    return sum(map(math.log, speedups)) - MIN_COST_REDUCTION * len(evaluation.candidate.keys)


def _format_savings(before: Sequence[float], after: Sequence[float]) -> str:
    return ", ".join(
        f"query {index + 1} costs {after[index]:,.1f}, not {before[index]:,.1f}"
        for index, reduction in enumerate(_compute_reductions(before, after))
        if reduction >= MIN_COST_REDUCTION
    )


def _list_candidates(transaction: ReadOnlyTransaction, plans: Sequence[Any]) -> Candidates:
    """List the candidates, single-column ones first in case the timeout expires."""
    tables = [_collect_keys_by_table(transaction, list(_iter_plan_nodes(plan))) for plan in plans]
    candidates = [
        IndexCandidate(table, key_tuple)
        for width, max_keys in ((1, None), (2, MAX_PAIRED_KEYS))
        for keys_by_table in tables
        for table, keys in keys_by_table.items()
        for key_tuple in permutations(keys[:max_keys], width)
    ]
    return {
        candidate: [n for n, table_keys in enumerate(tables) if candidate.table in table_keys]
        for candidate in candidates
    }


def _collect_keys_by_table(
    transaction: ReadOnlyTransaction, nodes: Sequence[Any]
) -> dict[str, list[str]]:
    """Map each table to the columns or expressions that it is filtered, joined or sorted on."""
    texts = [node[name] for name in _CONDITIONS for node in nodes if name in node]
    texts += [key for node in nodes for key in node.get("Sort Key", ())]
    references = _COLUMN.findall(_STRING.sub("", " ".join(texts)))
    keys: dict[str, list[str]] = {}
    for node in nodes:
        if "Relation Name" not in node:
            continue
        name = f"{quote_identifier(node['Schema'])}.{quote_identifier(node['Relation Name'])}"
        # A partition's alias is its parent's with a number.
        aliases = {"", node["Alias"], re.sub(r"_\d+$", "", node["Alias"])}
        for table in transaction.fetch_records(_TABLE, name, transaction.hidden.column_keys):
            table_keys = keys.setdefault(table["label"], [])
            for function, alias, column in references:
                key = f"{function}({column})" if function else column
                if (
                    alias.strip('"') in aliases
                    and column in table["columns"]
                    and key not in table_keys
                ):
                    table_keys.append(key)
    return keys


def _iter_plan_nodes(plan: Any) -> Iterator[Any]:
    pending = [plan]
    while pending:
        yield (node := pending.pop())
        pending += node.get("Plans", ())
