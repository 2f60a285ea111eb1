"""The GraphQL documents. Every ticket selects its team, for the allowlist."""

_PAGE_INFO = "pageInfo { hasNextPage endCursor }"
_REFERENCE = "identifier title state { name } team { key }"
# Linear multiplies a query's cost by `first`, so nested connections set it.
_ROW = f"""id {_REFERENCE} priority assignee {{ displayName }}
labels(first: 20) {{ nodes {{ name }} {_PAGE_INFO} }}"""
_SUMMARY = f"""{_ROW} url branchName dueDate trashed archivedAt team {{ id }}
project {{ name }} cycle {{ number }} parent {{ {_REFERENCE} }}"""
_COMMENTS = f"""nodes {{ id body createdAt parent {{ id }} user {{ displayName }}
botActor {{ name }} externalUser {{ name }} }} {_PAGE_INFO}"""
_USER = "id name displayName email active"


def _build_list_query(field: str, filter_type: str, selection: str) -> str:
    return f"""query($filter: {filter_type}, $after: String) {{
{field}(filter: $filter, first: 250, after: $after) {{ nodes {{ {selection} }} {_PAGE_INFO} }} }}"""


VIEWER = f"query {{ viewer {{ {_USER} }} organization {{ name }} }}"
TEAMS = _build_list_query(
    "teams", "TeamFilter", "id key name description visibility activeCycle { number endsAt }"
)
STATES = _build_list_query("workflowStates", "WorkflowStateFilter", "id name type position")
LABELS = _build_list_query("issueLabels", "IssueLabelFilter", "id name isGroup parent { name }")
PROJECTS = _build_list_query("projects", "ProjectFilter", "id name url")
USERS = _build_list_query("users", "UserFilter", _USER)
MEMBERS = f"""query($id: String!, $after: String) {{ team(id: $id) {{
members(first: 250, after: $after) {{ nodes {{ {_USER} }} {_PAGE_INFO} }} }} }}"""

LIST_TICKETS = f"""query($filter: IssueFilter, $first: Int, $after: String) {{
tickets: issues(filter: $filter, first: $first, after: $after, orderBy: updatedAt) {{
nodes {{ {_ROW} }} {_PAGE_INFO} }} }}"""
SEARCH_TICKETS = f"""query($term: String!, $filter: IssueFilter, $first: Int, $after: String) {{
tickets: searchIssues(term: $term, filter: $filter, first: $first, after: $after,
includeComments: true) {{ nodes {{ {_ROW} }} {_PAGE_INFO} }} }}"""
TICKET_SUMMARY = f"query($id: String!) {{ issue(id: $id) {{ {_SUMMARY} }} }}"
TICKET_DETAILS = f"""query($id: String!) {{ issue(id: $id) {{
{_SUMMARY} description estimate createdAt updatedAt creator {{ displayName }}
children(first: 100) {{ nodes {{ {_REFERENCE} }} {_PAGE_INFO} }}
relations(first: 100) {{ nodes {{ type relatedIssue {{ {_REFERENCE} }} }} {_PAGE_INFO} }}
inverseRelations(first: 100) {{ nodes {{ type issue {{ {_REFERENCE} }} }} {_PAGE_INFO} }}
attachments(first: 100) {{ nodes {{ title url }} {_PAGE_INFO} }}
comments(first: 100) {{ {_COMMENTS} }} }} }}"""
TICKET_COMMENTS = f"""query($id: String!, $after: String) {{ issue(id: $id) {{
comments(first: 100, after: $after) {{ {_COMMENTS} }} }} }}"""
LINKED_TICKETS = f"""query($url: String!, $after: String) {{
attachmentsForURL(url: $url, first: 25, after: $after) {{
nodes {{ issue {{ {_SUMMARY} }} }} {_PAGE_INFO} }} }}"""

CREATE_TICKET = f"""mutation($input: IssueCreateInput!) {{
payload: issueCreate(input: $input) {{ success issue {{ {_SUMMARY} }} }} }}"""
UPDATE_TICKET = f"""mutation($id: String!, $input: IssueUpdateInput!) {{
payload: issueUpdate(id: $id, input: $input) {{ success issue {{ {_SUMMARY} }} }} }}"""
CREATE_COMMENT = """mutation($input: CommentCreateInput!) {
payload: commentCreate(input: $input) { success } }"""
CREATE_ATTACHMENT = """mutation($input: AttachmentCreateInput!) {
payload: attachmentCreate(input: $input) { success } }"""
