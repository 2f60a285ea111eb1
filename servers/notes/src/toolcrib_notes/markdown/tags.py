"""Find and rename tags, in a note's body and in its front matter."""

import re
from collections.abc import Iterator

from ..note_paths import normalize_key

_TAG_CHARACTER = r"[^\s!-,.:-@\[-^`{-~\u2000-\u200c\u200e-\u206f\u3000-\u3004\u3008-\u3020\uff01-\uff0f\uff1a-\uff20]"  # noqa: E501
_TAG_NAME = rf"(?!\d++(?!{_TAG_CHARACTER}))({_TAG_CHARACTER}++)"
TAG_PATTERN = re.compile(rf"#(?<![^\s]#){_TAG_NAME}")
# The value of `tags`, in YAML (with its continuation lines) or in JSON.
_TAGS_VALUE = re.compile(
    r"""(?:\A(?P<indent>\ +)|(?<![^\r\n]))["']?tags?["']?[ \t]*:
        (?P<yaml>[^\r\n]*+(?>(?:[\r\n]++(?(indent)(?P=indent))[ \t\]\#-][^\r\n]*+)*))
      | [{,]\s*"tags?"\s*:\s*(?P<json>\[[^\]]*\]|"[^"]*")""",
    re.I | re.X,
)
# To YAML, `tags: #a #b` is a comment too, so only `#` followed by a space counts as one.
_COMMENT_OR_TAG = re.compile(rf"""(?<!\S)\#[ \t][^\r\n]*|(?<![^\s,\["'\#:]){_TAG_NAME}""")


def iter_frontmatter_tags(frontmatter: str) -> Iterator[re.Match[str]]:
    """Yield a match for each declared tag, whose group 1 is the tag without `#`."""
    for entry in _TAGS_VALUE.finditer(frontmatter):
        start, end = entry.span("json" if entry["json"] else "yaml")
        for match in _COMMENT_OR_TAG.finditer(frontmatter, start, end):
            if match[1] and match[1].strip("-") and match[1].lower() != "null":
                yield match


def map_tag(tag: str, old_tag: str, new_tag: str) -> str:
    """Replace `old_tag` at the start of `tag`, by whole segments and ignoring case."""
    segments, depth = tag.split("/"), old_tag.count("/") + 1
    if normalize_key("/".join(segments[:depth])) != normalize_key(old_tag):
        return tag
    return "/".join([new_tag, *segments[depth:]])
