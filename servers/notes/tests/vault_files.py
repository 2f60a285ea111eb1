import json
import re


def write_file(vault, name, content):
    path = vault / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_text(path):
    """Read a file without translating line endings."""
    return path.read_bytes().decode()


def read_tree(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def read_cache_bytes(home):
    return b"".join(read_tree(home / "toolcrib" / "cache").values()).lower()


def get_change_id(result):
    return re.search(r'change_id="([^"]+)"', result)[1]


def build_canvas(*nodes, edges=()):
    """Format a canvas as Obsidian does: tabs, and one compact node per line."""
    defaults = ({"id": f"n{i}", "x": 0, "y": 100 * i, "width": 50, "height": 50} for i in range(99))
    lines = (
        json.dumps(default | node, separators=(",", ":"), ensure_ascii=False)
        for default, node in zip(defaults, nodes, strict=False)
    )
    return (
        '{\n\t"nodes":[\n\t\t'
        + ",\n\t\t".join(lines)
        + f'\n\t],\n\t"edges":{json.dumps(edges)}\n}}'
    )


def build_pdf(*page_texts):
    page_references = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(page_texts)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{page_references}]/Count {len(page_texts)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for text in page_texts:
        stream = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET"
        resources = "/Resources<</Font<</F1 3 0 R>>>>/MediaBox[0 0 900 200]"
        objects.append(f"<</Type/Page/Parent 2 0 R{resources}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n".encode()
