"""The fake's endpoints for updates, comments, links, commits and assignees."""

import time

from .service import Response, paginate
from .store import format_timestamp


class TriageEndpoints:
    def update_issue(self, request, org, issue):
        change = request.parse_json()
        details = change.pop("statusDetails", {})
        if details.get("inRelease", "latest") not in (*self.store.releases, "latest"):
            problem = {"inRelease": ["Unable to find a release with the given version."]}
            return Response(400, {"statusDetails": problem})
        if minutes := details.pop("ignoreDuration", None):
            details["ignoreUntil"] = format_timestamp(time.time() + 60 * minutes)
        if commit := details.get("inCommit"):
            if commit["commit"] not in self.store.repositories.get(commit["repository"], ()):
                problem = {"inCommit": {"commit": ["Unable to find the given commit."]}}
                return Response(400, {"statusDetails": problem})
            details["inCommit"] = commit["commit"]
        if "status" in change:
            issue.record |= {"statusDetails": details, "substatus": None}
        if (assignee := change.pop("assignedTo", None)) is not None:
            issue.record["assignedTo"] = self._build_actor(assignee) if assignee else None
        issue.record |= change
        return self.get_issue(request, issue)

    def _build_actor(self, assignee):
        kind, _, number = assignee.partition(":")
        if kind == "team":
            return {"type": "team", "id": number, "name": self.store.teams[number]}
        email = self.store.members[number] if kind == "user" else assignee
        return {"type": "user", "id": number or "1", "name": "Maintainer", "email": email}

    def list_notes(self, request, org, issue):
        return paginate(request, issue.notes)

    def add_note(self, request, org, issue):
        if any(note["data"] == request.parse_json() for note in issue.notes):
            return Response(400, {"detail": "You have already posted that comment."})
        note = {"type": "note", "data": request.parse_json(), "user": {"name": "Maintainer"}}
        issue.record["activity"].insert(0, note | {"dateCreated": format_timestamp()})
        return Response(201, note)

    def list_integrations(self, request, org, issue):
        provider = {"key": "github", "name": "GitHub"}
        integration = {"id": "7", "provider": provider, "status": "active"}
        domain = self.store.github_url.partition("://")[2]
        return paginate(request, [integration | {"domainName": domain}] if domain else [])

    def link_external_issue(self, request, org, issue, integration):
        repo, number = (request.parse_json()[name] for name in ("repo", "externalIssue"))
        if repo not in self.store.repositories:
            return Response(400, {"repo": f"{repo} does not belong to this installation"})
        url = f"{self.store.github_url.rpartition('/')[0]}/{repo}/issues/{number}"
        issue.record["annotations"].append({"displayName": f"{repo}#{number}", "url": url})
        return Response(201, {"id": 1, "url": url})

    def list_repositories(self, request, org):
        records = [{"id": str(n), "name": name} for n, name in enumerate(self.store.repositories)]
        query = request.get_param("query", "").lower()
        return paginate(request, [record for record in records if query in record["name"].lower()])

    def list_repository_commits(self, request, org, repository):
        shas = list(self.store.repositories.values())[int(repository)]
        return paginate(request, [{"id": sha} for sha in reversed(shas)])

    def list_released_commits(self, request, slug):
        commits = [commit for commits in self.store.commits.values() for commit in commits]
        prefix = request.get_param("query", "")
        return paginate(request, [commit for commit in commits if commit["id"].startswith(prefix)])

    def list_teams(self, request, slug):
        return paginate(
            request, [{"id": id, "slug": name} for id, name in self.store.teams.items()]
        )

    def list_members(self, request, slug):
        """List memberships, whose ids differ from their users', and one pending invitation."""
        members = [
            {"id": f"9{id}", "name": email, "email": email, "user": {"id": id}}
            for id, email in self.store.members.items()
        ]
        return [*members, {"id": "1", "email": "invited@example.test", "user": None}]
