"""Toolsets, with the names that github-mcp-server uses where they exist."""

from collections.abc import Sequence

from toolcrib_shared import Effect, Tool, ToolError, did_you_mean

from .official_tools import resolve_enabled_tools, resolve_excluded_tools, validate_tool_names
from .tools import (
    actions,
    commits,
    files,
    issues,
    notifications,
    planning,
    pulls,
    releases,
    repositories,
    reviews,
    search,
    security,
)

TOOLSETS: dict[str, list[Tool]] = {
    "context": [repositories.get_me],
    "repos": [*repositories.TOOLS, *files.TOOLS, *commits.TOOLS, *search.TOOLS],
    "issues": [*issues.TOOLS, search.search_issues],
    "labels": [issues.list_labels],
    "pull_requests": [*pulls.TOOLS, *reviews.TOOLS],
    "actions": actions.TOOLS,
    "releases": releases.TOOLS,
    "dependabot": [security.list_dependabot_alerts],
    "code_security": [security.list_code_scanning_alerts],
    "secret_protection": [security.list_secret_scanning_alerts],
    "notifications": notifications.TOOLS,
    "planning": planning.TOOLS,
}
_GROUPS = {
    "default": ["context", "repos", "issues", "pull_requests", "actions"],
    "security": ["dependabot", "code_security", "secret_protection"],
    "all": list(TOOLSETS),
}
# Accepted, so that a github-mcp-server configuration works unchanged.
_UNIMPLEMENTED_TOOLSETS = (
    "users copilot git orgs governance code_quality discussions gists security_advisories projects "
    "stargazers copilot_automations copilot_issue_intents copilot_spaces "
    "github_support_docs_search"
)


def resolve_toolsets(names: Sequence[str]) -> list[Tool]:
    known = [*TOOLSETS, *_GROUPS]
    for name in names:
        if name not in known and name not in _UNIMPLEMENTED_TOOLSETS.split():
            hint = did_you_mean(name, known)
            raise ToolError(f"There is no toolset {name}.{hint} Toolsets: {', '.join(known)}.")
    members = [member for name in names or ["default"] for member in _GROUPS.get(name, [name])]
    return list(dict.fromkeys(tool for member in members for tool in TOOLSETS.get(member, [])))


def select_tool_names(
    toolsets: Sequence[str], enabled: Sequence[str], excluded: Sequence[str]
) -> set[str]:
    """Apply github-mcp-server's rules: `enabled` adds to `toolsets`, and `excluded` overrides."""
    all_names = {tool.name for tool in resolve_toolsets(["all"])}
    validate_tool_names(enabled, all_names, "GITHUB_TOOLS")
    validate_tool_names(excluded, all_names, "GITHUB_EXCLUDE_TOOLS")
    tools = resolve_toolsets(toolsets) if toolsets or not enabled else []
    if enabled or excluded:
        # A restriction written for that server cannot name the write tools that only our
        # `default` and `all` contain.
        implicit = {"releases", "planning"} | (set() if "all" in toolsets else {"actions"})
        unrequested = [tool for name in implicit - set(toolsets) for tool in TOOLSETS[name]]
        tools = [tool for tool in tools if tool.effect is Effect.READ or tool not in unrequested]
    names = {tool.name for tool in tools} | resolve_enabled_tools(enabled)
    return (names & all_names) - resolve_excluded_tools(excluded)
