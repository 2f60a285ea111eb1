"""Security alerts. Each tool is a toolset of its own, as in GitHub's server."""

from typing import Any, Literal

from toolcrib_shared import Call, Effect, Piece, tool
from toolcrib_shared.upstream import Json

from ..api.client import Repo
from ..api.pagination import Paginator
from ..formatting import format_date, format_field, format_row, join_nonempty
from ..state import GitHubState
from .arguments import OptionalString


def _paginate_alerts(repo: Repo, kind: str, **params: Any) -> Paginator:
    return Paginator(repo.api, repo.build_path(kind, "alerts"), params)


@tool(Effect.READ, paged=True)
async def list_dependabot_alerts(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    state: Literal["open", "fixed", "dismissed", "auto_dismissed"] = "open",
    severity: Literal["low", "medium", "high", "critical"] | None = None,
) -> str:
    """List vulnerable dependencies, each with the version that fixes it."""
    paginator = _paginate_alerts(
        call.state.resolve_repo(owner, repo), "dependabot", state=state, severity=severity
    )
    return await paginator.render_page(call.page, _format_dependabot_alert, "alerts")


def _format_dependabot_alert(alert: Json) -> list[Piece]:
    vulnerability = alert["security_vulnerability"]
    fix = vulnerability["first_patched_version.identifier"]
    return format_row(
        f"#{alert['number']}",
        vulnerability["severity"],
        alert["dependency.package.name"],
        vulnerability["vulnerable_version_range"],
        f"in {alert['dependency.manifest_path']},",
        f"fixed in {fix}," if fix else "no fix yet,",
        alert["security_advisory.cve_id"] or alert["security_advisory.ghsa_id"],
        alert["security_advisory.summary"],
    )


@tool(Effect.READ, paged=True)
async def list_code_scanning_alerts(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    state: Literal["open", "closed", "dismissed", "fixed"] = "open",
    ref: OptionalString = None,
) -> str:
    """List code scanning alerts, each with its location."""
    paginator = _paginate_alerts(
        call.state.resolve_repo(owner, repo), "code-scanning", state=state, ref=ref or None
    )
    return await paginator.render_page(call.page, _format_code_alert, "alerts")


def _format_code_alert(alert: Json) -> list[Piece]:
    instance = alert["most_recent_instance"]
    return format_row(
        f"#{alert['number']}",
        alert["rule.security_severity_level"] or alert["rule.severity"],
        alert["rule.id"],
        join_nonempty(instance["location.path"], instance["location.start_line"], separator=":"),
        instance["message.text"] or alert["rule.description"],
    )


@tool(Effect.READ, paged=True)
async def list_secret_scanning_alerts(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    state: Literal["open", "resolved"] = "open",
) -> str:
    """List leaked secrets by type and location. The secrets themselves are never shown."""
    target = call.state.resolve_repo(owner, repo)
    paginator = _paginate_alerts(target, "secret-scanning", state=state, hide_secret=True)
    return await paginator.render_page(call.page, _format_secret_alert, "alerts")


def _format_secret_alert(alert: Json) -> list[Piece]:
    location = alert["first_location_detected"]
    return format_row(
        f"#{alert['number']}",
        format_date(alert["created_at"]),
        alert["secret_type_display_name"] or alert["secret_type"],
        join_nonempty(location["path"], location["start_line"], separator=":"),
        format_field("validity", alert["validity"]),
        alert["resolution"],
    )
