def test_search_terms_finds_an_added_term(host):
    host.call("add_term", term="ARR", definition="Annual recurring revenue.")
    assert host.call("search_terms", text="REVENUE") == "ARR: Annual recurring revenue."
    assert host.call("search_terms", text="churn") == "No term matches."


def test_add_term_rejects_an_existing_term(host, tmp_path):
    (tmp_path / "ARR.md").write_text("First.")
    assert "already defined" in host.refusal("add_term", term="ARR", definition="Second.")
    assert (tmp_path / "ARR.md").read_text() == "First."


def test_add_term_rejects_path_traversal(host):
    assert "no slash" in host.refusal("add_term", term="../ARR", definition="Elsewhere.")


def test_search_terms_paginates_a_long_result(host, tmp_path):
    for number in range(100):
        (tmp_path / f"term{number:03}.md").write_text("A definition.")
    pages = host.pages("search_terms")
    assert len(pages) > 1
    assert "".join(pages).splitlines() == [f"term{n:03}: A definition." for n in range(100)]


def test_terms_are_listed_and_readable_as_resources(host):
    host.call("add_term", term="run rate", definition="A month times twelve.")
    (listed_resource,) = host.run(host.client.list_resources).resources
    (content,) = host.run(host.client.read_resource, listed_resource.uri).contents
    assert content.text == "A month times twelve."


def test_explain_prompt_includes_the_text(host):
    (message,) = host.run(host.client.get_prompt, "explain", {"text": "ARR is up"}).messages
    assert message.content.text.endswith("ARR is up")
