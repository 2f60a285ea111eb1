"""Run a view: filter, sort, limit, group and summarize the files of a vault."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from toolcrib_shared import ToolError, checkpoint, count

from .definition import BaseDefinition, Filter, SortKey, View, to_expression
from .evaluator import BaseContext, RowEvaluator
from .files import VaultFiles
from .parser import Expression
from .values import EvaluationError, Value, format_value, get_sort_key, is_empty, is_truthy

_DEFAULT_SUMMARIES = {
    "Average": "values.mean()",
    "Min": "values.min()",
    "Max": "values.max()",
    "Sum": "values.sum()",
    "Range": "values.max() - values.min()",
    "Median": "values.median()",
    "Stddev": "values.stddev()",
    "Earliest": "values.min()",
    "Latest": "values.max()",
    "Checked": 'values.filter(value.isType("boolean") && value).length',
    "Unchecked": 'values.filter(value.isType("boolean") && !value).length',
    "Empty": "values.filter(value.isEmpty()).length",
    "Filled": "values.filter(!value.isEmpty()).length",
    "Unique": "values.filter(!value.isEmpty()).unique().length",
}
_RowPredicate = Callable[[RowEvaluator], bool]


class ViewRow(NamedTuple):
    path: str
    fingerprint: int
    cells: list[str]


class ViewResult(NamedTuple):
    view_name: str
    columns: list[str]
    """The display names. A view's grouping property comes first."""
    rows: list[ViewRow]
    match_count: int
    """Before the view's limit."""
    summaries: list[str]
    warnings: list[str]
    uses_this: bool


def run_view(base: BaseDefinition, view_name: str, files: VaultFiles, this_path: str) -> ViewResult:
    try:
        return _ViewRunner(base, base.get_view(view_name), files, this_path).run_view()
    except RecursionError:
        raise ToolError("The Base's formulas are nested too deeply.") from None


class _ViewRunner:
    def __init__(self, base: BaseDefinition, view: View, files: VaultFiles, this_path: str) -> None:
        self._base, self._view = base, view
        self._context = BaseContext(files, this_path, base.formulas)
        self._errors: dict[str, dict[str, EvaluationError]] = {}
        """For the filter and each property, the error by file path."""
        group_ids = [view.group_key.property_id] if view.group_key else []
        self._column_ids = [
            property_id
            for property_id in {to_expression(i): i for i in [*group_ids, *view.columns]}.values()
            if property_id not in ("file.name", "file.file", "file.path")
        ]
        sort_ids = (key.property_id for key in view.sort_keys)
        self._expressions = {
            property_id: self._context.compile_expression(to_expression(property_id))
            for property_id in (*self._column_ids, *group_ids, *sort_ids, *view.summaries)
        }

    def run_view(self) -> ViewResult:
        view = self._view
        summaries = {key: self._compile_summary(str(name)) for key, name in view.summaries.items()}
        rows = list(self._iter_matching_rows(self._compile_filter({"and": view.filters})))
        match_count = len(rows)
        for key in reversed(view.sort_keys):
            rows = self._sort_rows(rows, key)
        rows = rows[: view.limit]
        if view.group_key:
            rows = self._group_rows(rows, view.group_key)
        view_rows = [
            ViewRow(
                row.path,
                self._context.files.versions[row.path].fingerprint,
                [self._format_cell(row, column) for column in self._column_ids],
            )
            for row in rows
        ]
        summary_lines = [self._format_summary(rows, key, e) for key, e in summaries.items()]
        return ViewResult(
            view.name,
            list(map(self._base.get_display_name, self._column_ids)),
            view_rows,
            match_count,
            summary_lines,
            list(self._iter_warnings()),
            self._context.uses_this,
        )

    def _compile_filter(self, definition: Filter) -> _RowPredicate:
        if definition is None or definition in ("", {}):
            return lambda row: True
        if isinstance(definition, str | bool):
            source = definition if isinstance(definition, str) else json.dumps(definition)
            expression = self._context.compile_expression(source)
            return lambda row: is_truthy(row.evaluate(expression))
        if not isinstance(definition, dict) or list(definition) not in (["and"], ["or"], ["not"]):
            raise ToolError(
                f"A filter must be an expression or one of and, or, not; got {definition!r:.200}. "
                "Quote an expression that contains a colon."
            )
        ((keyword, items),) = definition.items()
        children = [
            self._compile_filter(item)
            for item in (items if isinstance(items, list) else [items])
            if item is not None
        ]
        combine = all if keyword == "and" or (keyword == "or" and not children) else any
        return lambda row: combine(child(row) for child in children) != (keyword == "not")

    def _compile_summary(self, name: str) -> Expression:
        if not (source := self._base.summaries.get(name) or _DEFAULT_SUMMARIES.get(name)):
            raise ToolError(f"The summary {name} is not supported.", code="unsupported_function")
        return self._context.compile_expression(source)

    def _iter_matching_rows(self, is_match: _RowPredicate) -> Iterator[RowEvaluator]:
        for path in self._context.files.versions:
            checkpoint()
            try:
                if is_match(row := RowEvaluator(self._context, path)):
                    yield row
            except EvaluationError as error:
                self._errors.setdefault("The filter", {})[path] = error

    def _get_value(self, row: RowEvaluator, property_id: str) -> Value:
        checkpoint()
        try:
            return row.evaluate(self._expressions[property_id])
        except EvaluationError as error:
            self._errors.setdefault(property_id, {})[row.path] = error
            return None

    def _format_cell(self, row: RowEvaluator, property_id: str) -> str:
        text = format_value(self._get_value(row, property_id))
        return "(error)" if row.path in self._errors.get(property_id, ()) else text

    def _sort_rows(self, rows: list[RowEvaluator], key: SortKey) -> list[RowEvaluator]:
        """Sort stably, with empty values last in either direction."""
        pairs = [(self._get_value(row, key.property_id), row) for row in rows]
        filled = [pair for pair in pairs if not is_empty(pair[0])]
        filled.sort(key=lambda pair: get_sort_key(pair[0]), reverse=key.is_descending)
        return [row for _, row in filled] + [row for value, row in pairs if is_empty(value)]

    def _group_rows(self, rows: list[RowEvaluator], key: SortKey) -> list[RowEvaluator]:
        if self._view.group_order is None:
            return self._sort_rows(rows, key)
        labels = list(map(format_value, self._view.group_order))
        pairs = [(format_value(self._get_value(row, key.property_id)), row) for row in rows]
        return [row for label in dict.fromkeys(labels) for value, row in pairs if value == label]

    def _format_summary(
        self, rows: list[RowEvaluator], property_id: str, formula: Expression
    ) -> str:
        values = [self._get_value(row, property_id) for row in rows]
        evaluator = RowEvaluator(self._context, self._context.this_path)
        try:
            text = format_value(evaluator.evaluate(formula, {"values": values}))
        except EvaluationError as error:
            text = f"(error: {error})"
        column = self._base.get_display_name(property_id)
        return f"{self._view.summaries[property_id]} of {column}: {text}"

    def _iter_warnings(self) -> Iterator[str]:
        for subject, errors in self._errors.items():
            path, error = next(iter(errors.items()))
            effect = ", which is not listed" if subject == "The filter" else ""
            files = count(len(errors), "file")
            yield f"[{subject} failed for {files}, such as {path}{effect}: {error}.]"
