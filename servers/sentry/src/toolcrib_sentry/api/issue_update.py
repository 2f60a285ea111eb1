"""Validation of update_issue arguments and construction of the request body."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from toolcrib_shared import ToolError

Status = Literal["resolved", "unresolved", "archived"]


@dataclass(frozen=True, kw_only=True)
class IssueUpdate:
    status: Status | None
    in_release: str | None
    in_commit: str | None
    until: Literal["escalating", "forever"] | None
    for_minutes: int | None
    until_events: int | None
    until_users: int | None
    window_minutes: int | None
    assignee: str | None
    priority: str | None

    def build_body(self) -> dict[str, Any]:
        body: dict[str, Any] = {}
        if self.status:
            body["status"] = "ignored" if self.status == "archived" else self.status
        body |= self._build_resolution() | self._build_archive_fields()
        if self.assignee:
            body["assignedTo"] = "" if self.assignee.lower() == "none" else self.assignee
        if self.priority:
            body["priority"] = self.priority
        if not body:
            raise ToolError("Nothing to change. Pass status, assignee or priority.")
        return body

    def _build_resolution(self) -> dict[str, Any]:
        if not (self.in_release or self.in_commit):
            return {}
        if self.status != "resolved" or (self.in_release and self.in_commit):
            raise ToolError('Pass one of in_release and in_commit, with status="resolved".')
        if self.in_release == "next":
            return {"statusDetails": {"inNextRelease": True}}
        if self.in_release:
            return {"statusDetails": {"inRelease": self.in_release}}
        repository, _, commit = (self.in_commit or "").rpartition("@")
        if not (repository and re.fullmatch("[0-9a-fA-F]{7,64}", commit)):
            raise ToolError(
                f"Invalid in_commit {self.in_commit!r}. Pass the repository name in Sentry, @ and "
                "at least 7 characters of the SHA."
            )
        return {"statusDetails": {"inCommit": {"repository": repository, "commit": commit.lower()}}}

    def _build_archive_fields(self) -> dict[str, Any]:
        conditions = {
            "ignoreDuration": self.for_minutes,
            "ignoreCount": self.until_events,
            "ignoreWindow": self.until_events and self.window_minutes,
            "ignoreUserCount": self.until_users,
            "ignoreUserWindow": self.until_users and self.window_minutes,
        }
        status_details = {name: value for name, value in conditions.items() if value}
        if self.window_minutes and not (self.until_events or self.until_users):
            raise ToolError("window_minutes requires until_events or until_users.")
        if self.status != "archived":
            if status_details or self.until:
                raise ToolError('Archive conditions require status="archived".')
            return {}
        if status_details and self.until:
            raise ToolError("Pass either until, or for_minutes, until_events and until_users.")
        if status_details:
            return {"substatus": "archived_until_condition_met", "statusDetails": status_details}
        is_forever = self.until == "forever"
        return {"substatus": "archived_forever" if is_forever else "archived_until_escalating"}
