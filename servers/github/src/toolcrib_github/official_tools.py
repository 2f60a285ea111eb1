"""GITHUB_TOOLS and GITHUB_EXCLUDE_TOOLS, which name the tools of github-mcp-server."""

from collections.abc import Collection, Iterable

from toolcrib_shared import ToolError, did_you_mean

# Each of its tools, and ours that do no more than it. A tool with the same name needs no entry.
_EQUIVALENTS = {
    "actions_get": "get_workflow_run",
    "actions_list": "list_workflows list_workflow_runs",
    "actions_run_trigger": "run_workflow rerun_workflow_run cancel_workflow_run",
    "add_reply_to_pull_request_comment": "reply_to_review_thread",
    "dismiss_notification": "mark_notification_read",
    "get_latest_release": "get_release",
    "get_release_by_tag": "get_release",
    "issue_read": "get_issue list_sub_issues",
    "issue_write": "create_issue update_issue",
    "list_label": "list_labels",
    "pull_request_read": "get_pull_request get_pull_request_diff",
    "pull_request_review_write": (
        "create_pull_request_review finish_pending_review resolve_review_thread"
    ),
    "search_pull_requests": "search_issues",
    "sub_issue_write": "add_sub_issue remove_sub_issue",
}
# Each of our tools, and its tools that do a part of it. Excluding one of those excludes ours.
_PARTS = {
    "update_issue": """update_issue_assignees update_issue_body update_issue_labels
        update_issue_milestone update_issue_state update_issue_title""",
    "update_pull_request": """update_pull_request_body update_pull_request_draft_state
        update_pull_request_state update_pull_request_title request_pull_request_reviewers""",
    "merge_pull_request": "enable_pull_request_auto_merge",
    "create_pull_request_review": "add_comment_to_pending_review add_pull_request_review_comment",
    "finish_pending_review": """submit_pending_pull_request_review
        delete_pending_pull_request_review""",
    "resolve_review_thread": "unresolve_review_thread",
    "rerun_workflow_run": "rerun_failed_jobs",
    "get_file_contents": "get_repository_tree",
    "get_job_logs": "get_workflow_job_logs get_workflow_run_logs",
    "get_workflow_run": "get_workflow_job list_workflow_jobs",
}
_WITHOUT_EQUIVALENT = """
    add_automation_to_group add_issue_comment_reaction add_issue_reaction add_project_item
    add_pull_request_review_comment_reaction assign_copilot_to_issue
    assign_copilot_to_issue_with_intent create_automation create_automation_group create_gist
    create_repository_ruleset custom_properties_read custom_properties_write delete_automation
    delete_file delete_project_item delete_repository delete_workflow_run_logs
    discussion_comment_write download_workflow_run_artifact find_duplicate get_automation
    get_automation_group get_automation_revision get_automations_configuration_for_repository
    get_code_quality_finding get_code_scanning_alert get_copilot_task_status get_dependabot_alert
    get_discussion get_discussion_comments get_file_blame get_gist get_global_security_advisory
    get_label get_notification_details get_project get_project_field get_project_item
    get_secret_scanning_alert get_tag get_team_members get_teams get_workflow
    get_workflow_run_usage hide_issue_comment hide_pull_request_review
    hide_pull_request_review_comment issue_artifact_read issue_artifact_write
    issue_dependency_read issue_dependency_write label_write list_automation_groups
    list_automation_revisions list_automations list_available_automation_tools
    list_available_automation_triggers list_code_quality_findings list_discussion_categories
    list_discussions list_gists list_global_security_advisories list_issue_fields list_issue_types
    list_org_repository_security_advisories list_project_fields list_project_items list_projects
    list_repository_collaborators list_repository_security_advisories list_starred_repositories
    list_workflow_run_artifacts manage_notification_subscription
    manage_repository_notification_subscription mark_all_notifications_read projects_get
    projects_list projects_write pull_request_artifact_read pull_request_artifact_write
    remove_automation_from_group remove_issue_comment_reaction remove_issue_reaction
    remove_pull_request_review_comment_reaction reprioritize_sub_issue repository_ruleset_read
    request_copilot_review run_automation search_commits search_orgs search_users set_issue_fields
    star_repository ui_get unhide_issue_comment unhide_pull_request_review
    unhide_pull_request_review_comment unstar_repository update_automation
    update_code_scanning_alert update_dependabot_alert update_gist update_issue_status
    update_issue_type update_project_item update_secret_scanning_alert
"""


def validate_tool_names(names: Iterable[str], our_names: Collection[str], variable: str) -> None:
    """Reject an unknown name, because a misspelled exclusion would leave its tool enabled."""
    known = {*our_names, *_EQUIVALENTS, *" ".join([*_PARTS.values(), _WITHOUT_EQUIVALENT]).split()}
    for name in names:
        if name not in known:
            raise ToolError(f"{variable} names an unknown tool: {name}.{did_you_mean(name, known)}")


def resolve_enabled_tools(names: Iterable[str]) -> set[str]:
    return {tool for name in names for tool in _EQUIVALENTS.get(name, name).split()}


def resolve_excluded_tools(names: Collection[str]) -> set[str]:
    partly_excluded = {tool for tool, parts in _PARTS.items() if set(parts.split()) & set(names)}
    return resolve_enabled_tools(names) | partly_excluded
