import json
import shutil

import pytest
import yaml

from toolcrib_notes import SERVER
from toolcrib_shared.testing import connect

from .vault_files import write_file

FILES = {
    "Books/Dune.md": '---\nauthor: "[[Herbert]]"\nrating: 9\nread: 2024-01-31\ngenre: [sf, epic]\n'
    "due date: 2024-03-01T10:30\nmeta: {pages: 412}\ndone: true\n"
    "tags: [book/sf]\n---\n![[cover.png]] #classic",
    "Books/Emma.md": '---\nauthor: "[[Austen|Jane]]"\nrating: 10\n'
    "genre: novel\ndone: false\n---\n#book",
    "Books/Vol 10.md": "---\nrating: high\n---\n",
    "Books/Vol 9.md": "",
    "Books/Secret.md": '---\nprivate: true\nauthor: "[[Herbert]]"\nrating: 1\n---\n',
    "Herbert.md": "---\nborn: 1920-10-08\n---\n",
    "cover.png": "png",
    ".obsidian/types.json": '{"types": {"genre": "multitext"}}',
}


@pytest.fixture
def query(host, vault):
    for path, content in FILES.items():
        write_file(vault, path, content)

    def run_query(definition, *, call=host.call, **arguments):
        write_file(vault, "V.base", yaml.safe_dump(definition, sort_keys=False))
        return call("query_base", path="V.base", **arguments)

    return run_query


EXPRESSIONS = """
    1 + 2 * 3 - -4 % 3 => 8
    (rating / 2).toFixed(0) + (2.5).round() + (1.005).toFixed(2) => 531.00
    [(-2.5).round(), (2.3333).round(2), (2.1).ceil(), (-5).abs()] => -2, 2.33, 3, 5
    [number("3.4"), number(true), max(1, 3, 2), min(4, 2), 1 / 0] => 3.4, 1, 3, 2, Infinity
    if(missing, "a", if(rating > 8 && !missing, "b")) => b
    [missing > 0, missing == null, missing.isEmpty()] => false, true, true
    [missing + 1, missing.lower() || "-"] => , -
    ["a:b:c".replace(/:/, "-"), "a:b:c".replace(/:/g, "-")] => a-b:c, a-b-c
    "Ann. Lee".replace(".", "").replace(/(\\w+) (\\w+)/, "$2 $1").lower().title() => Lee Ann
    [" x ".trim().repeat(2), "hello".slice(1, -1).reverse()] => xx, lle
    ["a,b,c".split(/,/, 2).length, /^d/i.matches(file.name)] => 2, true
    ["hello".containsAll("h", "e"), "é".startsWith("\\u00e9")] => true, true
    [3, 1, [2, 3]].flat().unique().sort().reverse().map(value * index).join('-') => 0-2-2
    [1, 2, 3].filter(value > 1).reduce(acc + value, 0) => 5
    [genre[1], genre.contains("s"), genre.containsAny("x", "sf")] => epic, false, true
    [meta.pages, note["meta"]["pages"], meta.keys(), {"a": 1}.a] => 412, 412, pages, 1
    [read + "1M", read - "1 week", read + duration("1d") * 2] => 2024-02-29, 2024-01-24, 2024-02-02
    date("2024-12-01") + "1M" + "4h" + "3m" => 2025-01-01T04:03:00
    [note["due date"].time(), note["due date"].date()] => 10:30:00, 2024-03-01
    [read.format("MMM Do"), read.month, list(rating).length] => Jan 31st, 1, 1
    [(date("2024-02-02") - read).days, read < today(), read == "2024-01-31"] => 2, true, true
    (date("2021-10-08") - this.born).years => 101
    (date("2021-10-07") - this.born).years.floor() => 100
    (now() - "3d").relative() => 3 days ago
    [file.name, file.basename, file.folder, file.ext] => Dune, Dune, Books, md
    [file.name == 'Dune.md', file.inFolder("Book"), file.hasProperty("done")] => true, false, true
    [file.hasTag("x", "book"), file.hasTag("boo")] => true, false
    [file.tags.contains("#classic"), tags.contains("classic")] => true, false
    [author == this, author == link("Herbert"), file.hasLink(this.file)] => true, true, true
    author.asFile().properties.born.year => 1920
    [file.embeds, this.file.backlinks] => [[cover.png]], [[Dune]]
    file.asLink("x") => [[Books/Dune\\|x]]
    [file("Secret"), link("Secret").asFile(), rating.isType("number")] => , , true
    [[1, 3].stddev(), [1, 0 / 0].stddev()] => 1, NaN
    escapeHTML("<") => &lt;
"""


def test_expressions_have_their_documented_values(query):
    for line in EXPRESSIONS.strip().split("\n"):
        expression, expected = line.strip().split(" => ")
        view = {"filters": 'file.name == "Dune"', "order": ["formula.f"]}
        result = query({"formulas": {"f": expression}, "views": [view]}, this="Herbert")
        assert result.split("\n")[1:] == [f"Books/Dune.md | {expected}"], expression


def test_view_filters_sorts_limits_and_summarizes(query):
    definition = {
        "filters": {"and": ['file.inFolder("Books")', {"not": ["false", 'rating == "high"']}]},
        "formulas": {"double": "formula.same * 2", "same": "rating"},
        "properties": {"note.author": {"displayName": "By"}},
        "summaries": {"Tenth": "values.mean() / 10"},
        "views": [
            {
                "name": "Top",
                "order": ["file.name", "author", "formula.double"],
                "sort": [{"column": "note.rating", "direction": "DESC"}],
                "limit": 2,
                "summaries": {"formula.double": "Sum", "rating": "Tenth", "done": "Checked"},
            },
            {
                "name": "Novels",
                "filters": {"or": ['genre.contains("novel")', 'genre.contains("nov")']},
            },
        ],
    }
    assert query(definition) == (
        "View Top, 2 rows of 3 that match: path | By | double\n"
        "Books/Emma.md | [[Austen\\|Jane]] | 20\nBooks/Dune.md | [[Herbert]] | 18\n"
        "Sum of double: 38\nTenth of rating: 0.95\nChecked of done: 1\n[Other views: Novels]"
    )
    assert (
        query(definition, view="novels") == "View Novels, 1 row\nBooks/Emma.md\n[Other views: Top]"
    )


def test_view_sorts_naturally_and_orders_groups(query):
    def list_names(**view):
        lines = query({"filters": 'file.folder == "Books"', "views": [view]}).split("\n")[1:]
        return [line.partition(".")[0].removeprefix("Books/") for line in lines]

    assert list_names(sort=[{"property": "file.name"}]) == ["Dune", "Emma", "Vol 9", "Vol 10"]
    assert list_names(groupBy={"property": "done"})[:2] == ["Emma", "Dune"]
    assert list_names(groupBy={"property": "done"}, groupOrder=[None, True]) == [
        "Vol 10",
        "Vol 9",
        "Dune",
    ]


def test_base_without_filters_lists_every_public_file(query):
    assert query({}).split("\n")[1:] == [
        *sorted(
            set(FILES) - {"Books/Secret.md", ".obsidian/types.json"} | {"V.base"}, key=str.lower
        )
    ]


def test_type_error_is_reported_for_the_file_that_causes_it(query):
    result = query({"filters": "rating.round() > 9"})
    assert result.startswith(
        "View Table, 1 row\nBooks/Emma.md\n[The filter failed for 1 file, such as Books/Vol 10.md"
    )
    result = query({"formulas": {"f": "rating * 2"}, "views": [{"order": ["formula.f"]}]})
    assert "Books/Vol 10.md | (error)" in result and "'high' is not a number" in result


def test_view_that_uses_this_asks_for_the_embedding_note(query):
    assert "Pass that note as this" in query({"filters": "author == this"})
    assert (
        query({"filters": "author == this"}, this="Herbert") == "View Table, 1 row\nBooks/Dune.md"
    )


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"filters": "false && taggedWith(file, 'x')"}, "taggedWith()"),
        ({"filters": "formula.a", "formulas": {"a": "missing.shuffle()"}}, "shuffle()"),
        ({"filters": "file.colour"}, "file.colour"),
        ({"filters": "formula.a", "formulas": {"a": "formula.b", "b": "formula.a"}}, "circular"),
        ({"views": [{"order": ["formula.gone"]}]}, "formula.gone"),
        ({"filters": "rating >"}, "syntax error"),
        ({"filters": "/(?<=a)b/.matches('a')"}, "regular expression"),
        ({"filters": {"xor": []}}, "and, or, not"),
        ({"filters": "!" * 200 + "a"}, "nest"),
        ({"views": [{"limit": "many"}]}, "limit"),
        ({"views": [{"summaries": {"rating": "Mode"}}]}, "Mode"),
        ({"views": "table"}, "must be a list"),
    ],
)
def test_unsupported_base_is_an_error_that_names_the_cause(host, query, definition, message):
    assert message in query(definition, call=host.refusal)


@pytest.mark.parametrize("step", ["acc + acc", "[acc, acc]", "acc.repeat(9)"])
def test_exponential_formula_is_stopped(query, step):
    assert "exceeds" in query(
        {"filters": f'file.name == "Dune" && "x".repeat(60).split("").reduce({step}, "x")'}
    )


def test_read_note_names_the_call_for_an_embedded_base(host, query, add_file):
    query({"views": [{"name": "All"}, {"name": "By", "filters": "file.hasLink(this)"}]})
    add_file("Herbert.md", "![[V.base#By]]\n\n> ```base\n> filters: rating > 9\n> ```\n")
    first_line = host.call("read_note", path="Herbert").partition("\n")[0]
    assert (
        'query_base(path="V.base", view="By", this="Herbert.md"), query_base(path="Herbert.md")'
        in first_line
    )
    assert host.call("query_base", path="Herbert.md") == "View Table, 1 row\nBooks/Emma.md"
    expanded = host.call("read_note", path="Herbert", expand_embeds=True)
    assert (
        "View By, 1 row\nBooks/Dune.md" in expanded
        and "View Table, 1 row\nBooks/Emma.md" in expanded
    )


def test_views_of_a_real_vault_are_evaluated(outside_data, tmp_path):
    vault = shutil.copytree(outside_data / "kepano-vault", tmp_path / "real")
    errors, view_count = [], 0
    with connect(SERVER, vault) as host:
        for path in vault.rglob("*.base"):
            for view in yaml.safe_load(path.read_bytes())["views"]:
                result = host.result("query_base", path=str(path), view=view["name"])
                errors += [result.content[0].text] if result.is_error else []
                view_count += 1
        movies = host.call("query_base", path="Movies", view="Genre", this="Sci-fi")
    assert "References/Blade Runner.md | 7 | 1982 | [[Ridley Scott]] | 2023-09-14" in movies
    assert view_count > 70 and len(errors) <= view_count // 10, json.dumps(errors)
    assert all("is not supported" in error for error in errors)
