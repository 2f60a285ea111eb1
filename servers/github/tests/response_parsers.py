"""Parsers for tool results."""

import re


def extract_untrusted(*pages):
    """Concatenate the text inside `<untrusted-data>` tags."""
    pattern = re.compile(r"<(untrusted-data[-\w]*)>\n(.*?)</\1>", re.DOTALL)
    return "".join(match[2] for page in pages for match in pattern.finditer(page))


def extract_numbers(*pages):
    return [int(number) for number in re.findall(r"(?m)^\S*#(\d+) ", extract_untrusted(*pages))]


def extract_cursor(page):
    return re.search(r'cursor="([\w-]+)"', page)[1]
