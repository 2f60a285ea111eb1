"""Prompts for common note workflows."""

from datetime import timedelta
from typing import Annotated

from toolcrib_shared import Call, prompt

from .dates import parse_day
from .operations import lookup
from .resources import complete_path
from .state import NotesState


@prompt()
def weekly_review(
    call: Call[NotesState],
    until: Annotated[str, "The week's last day, as YYYY-MM-DD."] = "today",
) -> str:
    """Review a week's notes and tasks, and plan the next week."""
    last_day = parse_day(until, "until")
    first_day, next_week_end = last_day - timedelta(days=6), last_day + timedelta(days=7)
    return (
        f"Review my week from {first_day} to {last_day}. Find what I worked on with list_notes "
        f'(since="{first_day}", until="{last_day}", sort="-modified") and read the '
        f'relevant notes, daily notes first. Use list_tasks, also with due_by="{next_week_end}".'
        " Then tell me what moved, "
        "what stalled, what is overdue or due soon, and three things to do next. Link each note "
        "that you draw on as [[Name]]. Change nothing unless I ask."
    )


@prompt()
def summarize_topic(call: Call[NotesState], topic: str) -> str:
    """Summarize what the notes say about a topic."""
    return (
        f"What have I written about {topic}? Use search_notes, and again with other words for "
        "it. Read the best notes and follow their links with get_links. Sum up what they say, "
        "where they disagree and what is still open, citing each as [[Name]]. Keep what you know "
        "from elsewhere apart from what my notes say."
    )


@prompt(complete=complete_path)
def suggest_links(call: Call[NotesState], path: Annotated[str, "The note's path or title."]) -> str:
    """Find notes that one note should link to."""
    note, _ = lookup.find_note(call.state.get_vaults(), path)
    return (
        f"Read {note} and see its links with get_links. Search for its main ideas, and for its "
        "title as a phrase, to find related notes that are not linked yet. Propose up to five "
        "links, each with the sentence that it belongs in, and wait for my choice before you edit."
    )


PROMPTS = [weekly_review, summarize_topic, suggest_links]
