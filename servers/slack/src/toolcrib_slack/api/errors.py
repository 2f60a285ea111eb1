"""Slack's errors, each with its next step."""

from toolcrib_shared import ToolError, clipped, one_line
from toolcrib_shared.upstream import Json, Reply

_REPLACE_TOKEN = "Copy a current token from the app's OAuth & Permissions page."
_ASK_ADMIN = "A workspace setting forbids this. Ask a Slack admin."
_HINTS = {
    "invalid_auth": _REPLACE_TOKEN,
    "not_authed": _REPLACE_TOKEN,
    "token_revoked": _REPLACE_TOKEN,
    "token_expired": _REPLACE_TOKEN,
    "account_inactive": "The token's user or app was deactivated. Reinstall the app.",
    "not_allowed_token_type": "This needs a user token: set SLACK_USER_TOKEN, not SLACK_BOT_TOKEN.",
    "not_in_channel": "Ask a member of the channel to add the app with /invite.",
    "channel_not_found": "Call list_channels for the accessible channels.",
    "thread_not_found": "Pass the ts of a message in that channel, as read_channel shows it.",
    "message_not_found": "Pass the ts of a message in that channel, as read_channel shows it.",
    "is_archived": "The channel is archived and accepts no changes.",
    "invalid_name": "Pass the name of an existing emoji, such as eyes.",
    "invalid_cursor": "Repeat the call without cursor.",
    "msg_blocks_too_long": "Split text into shorter messages.",
    "restricted_action": _ASK_ADMIN,
    "restricted_action_read_only_channel": _ASK_ADMIN,
    "restricted_action_thread_only_channel": "The channel accepts only replies. Pass thread_ts.",
    "restricted_action_non_threadable_channel": "The channel has no threads. Omit thread_ts.",
    "restricted_action_thread_locked": "The thread is locked. Post in the channel instead.",
}


class SlackError(ToolError):
    """A response with `ok: false`. `code` is Slack's error name."""

    def __init__(self, method: str, body: Json) -> None:
        name = body["error"].text or "unknown_error"
        hint = _HINTS.get(name, f"See Slack's documentation of {method}.")
        if name == "missing_scope":
            scope = body["needed"].text or f"that {method} needs"
            hint = f"Add the scope {scope} to the Slack app, then reinstall the app."
        message = one_line(clipped(f"Slack rejected {method}: {name}. {hint}", 500))
        super().__init__(message, code=name)


def describe_http_error(response: Reply) -> str:
    if response.status == 429:
        delay = Json(response.headers.get("retry-after")).integer or 60
        return f"Slack's rate limit is exceeded. Try again in {delay} s."
    return f"Slack returned HTTP {response.status}. Check --api-url, or try again later."
