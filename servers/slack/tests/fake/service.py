"""The Web API methods that the server uses.

The tests check them against Slack's descriptions."""

from collections import defaultdict
from contextlib import ExitStack
from decimal import Decimal
from urllib.parse import parse_qsl

from toolcrib_shared.testing import FakeResponse, serve_fake

BOT_TOKEN, USER_TOKEN = "xoxb-test-bot", "xoxp-test-user"
BOT_USER_ID = "U0000BOT"
_TYPE_PREFIXES = {
    "public_channel": "channels",
    "private_channel": "groups",
    "im": "im",
    "mpim": "mpim",
}
SCOPES = {
    "chat.postMessage": "chat:write",
    "files.info": "files:read",
    "reactions.add": "reactions:write",
    "search.messages": "search:read",
    "usergroups.list": "usergroups:read",
    "users.info": "users:read",
    "users.list": "users:read",
}


class ApiError(Exception):
    def __init__(self, name, **details):
        self.body = {"ok": False, "error": name, **details}


def get_channel_type(channel):
    if channel.get("is_im") or channel.get("is_mpim"):
        return "im" if channel.get("is_im") else "mpim"
    return "private_channel" if channel.get("is_private") else "public_channel"


class FakeSlack:
    def __init__(self):
        self.channels, self.users, self.files, self.contents = {}, {}, {}, {}
        self.messages = defaultdict(list)
        self.usergroups, self.missing_scopes = [], set()
        self.requests, self.errors = [], []
        self.failures = defaultdict(list)
        """By method: responses to send first. "drop" applies the call and loses its response."""
        self.max_page_size = 1000
        self._clock = Decimal("1767225600.000100")
        self.add_user("toolcrib", id=BOT_USER_ID, is_bot=True)

    def __enter__(self):
        self._stack = ExitStack()
        self.url = self._stack.enter_context(serve_fake(self._handle_request))
        self.arguments, self.env = ["--api-url", f"{self.url}/api"], {"SLACK_BOT_TOKEN": BOT_TOKEN}
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def add_user(self, name, real_name="", **fields):
        profile = {"real_name": real_name, "display_name": "", "email": f"{name}@example.test"}
        user = {"id": f"U{len(self.users):07}", "name": name, "profile": profile} | fields
        self.users[user["id"]] = user
        return user["id"]

    def add_channel(self, name=None, **fields):
        channel_id = f"{'D' if fields.get('is_im') else 'C'}{len(self.channels):07}"
        names = {"name": name, "is_member": True} if name else {}
        self.channels[channel_id] = {"id": channel_id, **names, **fields}
        return channel_id

    def add_message(self, channel_id, text="", *, after_seconds=60, **fields):
        self._clock += after_seconds
        message = {"type": "message", "ts": str(self._clock), "text": text} | fields
        if parent := self._find_message(channel_id, fields.get("thread_ts")):
            parent |= {"thread_ts": parent["ts"], "reply_count": parent.get("reply_count", 0) + 1}
        self.messages[channel_id].append(message)
        return message["ts"]

    def add_file(self, name, content, channel_ids, **fields):
        file_id = f"F{len(self.files):07}"
        path = f"/files-pri/T0000001-{file_id}/{name}"
        self.contents[path] = content
        self.files[file_id] = {
            "id": file_id,
            "name": name,
            "size": len(content),
            "url_private": self.url + path,
            "channels": [value for value in channel_ids if value.startswith("C")],
            "ims": [value for value in channel_ids if value.startswith("D")],
        } | fields
        return file_id

    def get_permalink(self, channel_id, ts):
        return f"https://acme.slack.com/archives/{channel_id}/p{ts.replace('.', '')}"

    def list_requests(self, method):
        return [arguments for name, arguments in self.requests if name == method]

    def _handle_request(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if request.path in self.contents:
            if token in (BOT_TOKEN, USER_TOKEN) and "files:download" not in self.missing_scopes:
                return FakeResponse(200, self.contents[request.path])
            return FakeResponse(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})
        method = request.path.removeprefix("/api/")
        arguments = request.query | dict(parse_qsl(request.body.decode()))
        if request.body and request.headers["Content-Type"].startswith("application/json"):
            arguments = request.parse_json()
        self.requests.append((method, arguments))
        failure = self.failures[method].pop(0) if self.failures[method] else None
        if isinstance(failure, FakeResponse):
            return failure
        try:
            if token not in (BOT_TOKEN, USER_TOKEN):
                raise ApiError("invalid_auth")
            if method == "search.messages" and token == BOT_TOKEN:
                raise ApiError("not_allowed_token_type")
            self._require_scope(SCOPES.get(method))
            body = {"ok": True} | getattr(self, _HANDLERS[method])(**arguments)
        except ApiError as error:
            body = error.body
            self.errors.append((method, body["error"]))
        return None if failure == "drop" else FakeResponse(200, body)

    def _require_scope(self, scope):
        if scope in self.missing_scopes:
            raise ApiError("missing_scope", needed=scope, provided="identify")

    def _build_page(self, key, items, limit, cursor):
        start = int(cursor.removeprefix("offset:")) if cursor else 0
        end = start + min(int(limit), self.max_page_size)
        next_cursor = f"offset:{end}" if end < len(items) else ""
        return {key: items[start:end], "response_metadata": {"next_cursor": next_cursor}}

    def _get_channel(self, channel_id, permission=None):
        if not (channel := self.channels.get(channel_id)):
            raise ApiError("channel_not_found")
        if permission:
            self._require_scope(f"{_TYPE_PREFIXES[get_channel_type(channel)]}:{permission}")
        if permission != "read" and channel.get("is_member") is False:
            raise ApiError("not_in_channel")
        return channel

    def _find_message(self, channel_id, ts):
        return next((item for item in self.messages[channel_id] if item["ts"] == ts), None)

    def _get_identity(self):
        return {"url": "https://acme.slack.com/", "team": "Acme", "user": "toolcrib"}

    def _list_conversations(self, types, limit, cursor=None):
        assert int(limit) < 1000
        self._require_scope(f"{_TYPE_PREFIXES[types]}:read")
        channels = [item for item in self.channels.values() if get_channel_type(item) == types]
        return self._build_page("channels", channels, limit, cursor)

    def _get_conversation(self, channel):
        return {"channel": self._get_channel(channel, "read")}

    def _get_history(self, channel, limit, cursor=None, oldest=0, latest="1e11", inclusive=None):
        self._get_channel(channel, "history")
        messages = [
            message
            for message in reversed(self.messages[channel])
            if message.get("thread_ts", message["ts"]) == message["ts"]
            and Decimal(oldest) <= Decimal(message["ts"]) <= Decimal(latest)
            and (inclusive or message["ts"] not in (oldest, latest))
        ]
        return self._build_page("messages", messages, limit, cursor)

    def _get_replies(self, channel, ts, limit, cursor=None):
        self._get_channel(channel, "history")
        if not (parent := self._find_message(channel, ts)):
            raise ApiError("thread_not_found")
        replies = [
            m for m in self.messages[channel] if m.get("thread_ts") == ts and m is not parent
        ]
        page = self._build_page("messages", replies, limit, cursor)
        return page | {"messages": [parent, *page["messages"]]}

    def _search_messages(self, query, count, page, sort):
        matches = [
            message | {"channel": {"name": channel.get("user"), **channel}}
            for channel in self.channels.values()
            for message in self.messages[channel["id"]]
            if query.lower() in message["text"].lower()
        ]
        matches.sort(key=lambda message: message["ts"], reverse=True)
        count, page = int(count), int(page)
        paging = {"page": page, "pages": -(-len(matches) // count), "total": len(matches)}
        return {
            "messages": {"matches": matches[(page - 1) * count : page * count], "paging": paging}
        }

    def _get_user(self, user):
        if user not in self.users:
            raise ApiError("user_not_found")
        return {"user": self.users[user]}

    def _list_users(self, limit, cursor=None):
        return self._build_page("members", list(self.users.values()), limit, cursor)

    def _list_usergroups(self):
        return {"usergroups": self.usergroups}

    def _get_file(self, file):
        if file not in self.files:
            raise ApiError("file_not_found")
        return {"file": self.files[file]}

    def _post_message(self, channel, text, blocks, thread_ts=None, **options):
        if channel in self.users:
            channel = self.add_channel(is_im=True, user=channel)
        if self._get_channel(channel).get("is_archived"):
            raise ApiError("is_archived")
        paragraphs = blocks[0]["elements"]
        elements = [element for paragraph in paragraphs for element in paragraph["elements"]]
        if not elements or any(element.get("text") == "" for element in elements):
            raise ApiError("invalid_blocks")
        fields = {"thread_ts": thread_ts} if thread_ts else {}
        ts = self.add_message(channel, text, user=BOT_USER_ID, blocks=blocks, **fields)
        return {"channel": channel, "ts": ts}

    def _add_reaction(self, channel, timestamp, name):
        self._get_channel(channel)
        if not (message := self._find_message(channel, timestamp)):
            raise ApiError("message_not_found")
        if (reaction := {"name": name, "count": 1}) in message.setdefault("reactions", []):
            raise ApiError("already_reacted")
        message["reactions"].append(reaction)
        return {}


_HANDLERS = {
    "auth.test": "_get_identity",
    "chat.postMessage": "_post_message",
    "conversations.history": "_get_history",
    "conversations.info": "_get_conversation",
    "conversations.list": "_list_conversations",
    "conversations.replies": "_get_replies",
    "files.info": "_get_file",
    "reactions.add": "_add_reaction",
    "search.messages": "_search_messages",
    "usergroups.list": "_list_usergroups",
    "users.info": "_get_user",
    "users.list": "_list_users",
}
