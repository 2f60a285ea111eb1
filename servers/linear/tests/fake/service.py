"""The workspace's data and the operations that the server uses."""

import itertools
import uuid
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from toolcrib_shared.testing import FakeResponse, serve_fake

from .execution import build_connection, execute_query

API_KEY = "lin_api_test"
_STATES = {"Todo": "unstarted", "In Progress": "started", "Done": "completed"}
_LIST_FIELDS = ("labels", "children", "relations", "inverseRelations", "attachments", "comments")


class ApiError(Exception):
    def __init__(self, message, kind="invalid input"):
        self.body = {"data": None, "errors": [{"message": message, "extensions": {"type": kind}}]}


class FakeLinear:
    def __init__(self):
        self.entities, self.requests = {}, []
        self.teams, self.users, self.states, self.labels = [], [], [], []
        self.projects, self.tickets, self.attachments = [], [], []
        self.failures = {}
        """By text in a query: responses to send first. "drop" applies it and loses the response."""
        self.max_page_size = 250
        self._ticks = itertools.count()
        self.viewer = self.add_user("Dev Example", isMe=True)

    def __enter__(self):
        self._stack = ExitStack()
        self.url = self._stack.enter_context(serve_fake(self._handle_request))
        self.arguments, self.env = ["--api-url", f"{self.url}/graphql"], {"LINEAR_API_KEY": API_KEY}
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def _get_time(self):
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=next(self._ticks))
        return time.strftime("%Y-%m-%dT%H:%M:%S.000Z")

    def _add_entity(self, collection, **fields):
        entity = {"id": str(uuid.uuid4()), "createdAt": self._get_time()} | fields
        if uuid.UUID(entity["id"]).version != 4:
            raise ApiError("Argument Validation Error")
        if entity["id"] in self.entities:
            raise ApiError("conflict on insert of Issue")
        self.entities[entity["id"]] = entity
        collection.append(entity)
        return entity

    def add_user(self, name, **fields):
        handle = name.lower().replace(" ", ".")
        defaults = {"displayName": handle, "email": f"{handle}@example.test", "active": True}
        return self._add_entity(self.users, name=name, **defaults | fields)

    def add_team(self, key, name):
        team = self._add_entity(
            self.teams, key=key, name=name, visibility="public", members=self.users
        )
        for position, (state, kind) in enumerate(_STATES.items()):
            self._add_entity(self.states, name=state, type=kind, position=position, team=team)
        return team

    def add_label(self, name, team=None, **fields):
        return self._add_entity(self.labels, name=name, team=team, **{"isGroup": False} | fields)

    def add_project(self, name, team):
        url = f"https://linear.app/acme/project/{name.lower()}-1a2b"
        return self._add_entity(self.projects, name=name, url=url, accessibleTeams=[team])

    def get_state(self, team, name):
        return next(s for s in self.states if s["team"] is team and s["name"] == name)

    def add_ticket(self, team, title, state="Todo", **fields):
        identifier = f"{team['key']}-{sum(t['team'] is team for t in self.tickets) + 1}"
        defaults = {name: [] for name in _LIST_FIELDS} | {
            "identifier": identifier,
            "url": f"https://linear.app/acme/issue/{identifier}/title",
            "branchName": f"dev/{identifier.lower()}",
            "state": self.get_state(team, state),
            "priority": 0,
            "updatedAt": self._get_time(),
        }
        return self._add_entity(self.tickets, team=team, title=title, **defaults | fields)

    def add_comment(self, ticket, body, **fields):
        comment = self._add_entity([], body=body, **fields)
        ticket["comments"].insert(0, comment)  # Linear returns the newest first.
        return comment

    def add_attachment(self, ticket, url, title="Link", **fields):
        if not any(attachment["url"] == url for attachment in ticket["attachments"]):
            attachment = self._add_entity(
                self.attachments, url=url, title=title, issue=ticket, **fields
            )
            ticket["attachments"].append(attachment)

    def _handle_request(self, request):
        assert (request.method, request.path) == ("POST", "/graphql")
        body = request.parse_json()
        self.requests.append(body)
        pending = next(
            (queue for text, queue in self.failures.items() if text in body["query"]), []
        )
        failure = pending.pop(0) if pending else None
        if isinstance(failure, FakeResponse):
            return failure
        if request.headers["Authorization"] != API_KEY:
            return FakeResponse(
                400, ApiError("Authentication required", "authentication error").body
            )
        try:
            data = execute_query(
                self._build_root(), body["query"], body["variables"], self.max_page_size
            )
        except ApiError as error:
            return FakeResponse(200, error.body)
        return None if failure == "drop" else FakeResponse(200, {"data": data})

    def _build_root(self):
        return {
            "viewer": self.viewer,
            "organization": {"name": "Acme"},
            "teams": self.teams,
            "users": self.users,
            "workflowStates": self.states,
            "issueLabels": self.labels,
            "projects": self.projects,
            "issues": self.tickets,
            "team": lambda id: self.entities[id],
            "issue": self._get_ticket,
            "searchIssues": self._search_tickets,
            "attachmentsForURL": self._find_attachments,
            "issueCreate": self._create_ticket,
            "issueUpdate": self._update_ticket,
            "commentCreate": self._create_comment,
            "attachmentCreate": self._create_attachment,
        }

    def _get_ticket(self, id):
        for ticket in self.tickets:
            if id in (ticket["id"], ticket["identifier"], ticket.get("previousIdentifier")):
                return ticket
        raise ApiError("Entity not found: Issue")

    def _search_tickets(self, term, includeComments, **arguments):
        matches = [
            ticket
            for ticket in self.tickets
            if term.lower() in f"{ticket['title']} {ticket.get('description')}".lower()
        ]
        return build_connection(matches, self.max_page_size, **arguments)

    def _find_attachments(self, url, **arguments):
        matches = [attachment for attachment in self.attachments if attachment["url"] == url]
        return build_connection(matches, self.max_page_size, **arguments)

    def _create_ticket(self, input):
        fields = dict(input)
        team, title = self.entities[fields.pop("teamId")], fields.pop("title")
        ticket = self.add_ticket(team, title, id=fields.pop("id"), creator=self.viewer)
        return self._update_ticket(ticket["id"], fields)

    def _update_ticket(self, id, input):
        ticket = self._get_ticket(id)
        for name, value in input.items():
            if name.lower().endswith("labelids"):
                kept = [] if name == "labelIds" else ticket["labels"]
                added = [] if name == "removedLabelIds" else [self.entities[key] for key in value]
                ticket["labels"] = [label for label in kept if label["id"] not in value] + added
            elif name.endswith("Id"):
                ticket[name.removesuffix("Id")] = value and self.entities[value]
            else:
                ticket[name] = value
        assert ticket["state"]["team"] is ticket["team"]
        ticket["updatedAt"] = self._get_time()
        return {"success": True, "issue": ticket}

    def _create_comment(self, input):
        parent = self.entities.get(input.get("parentId"))
        if parent and parent.get("parent"):
            raise ApiError("incorrect parent")
        ticket = self._get_ticket(input["issueId"])
        self.add_comment(ticket, input["body"], id=input["id"], user=self.viewer, parent=parent)
        return {"success": True}

    def _create_attachment(self, input):
        ticket = self._get_ticket(input["issueId"])
        self.add_attachment(ticket, input["url"], input["title"], id=input["id"])
        return {"success": True}
