import json
import sqlite3
import sys
from contextlib import closing

import numpy
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from toolcrib_notes import SERVER
from toolcrib_notes.search import semantic
from toolcrib_shared.testing import connect

TOPICS = [["car", "automobile", "engine"], ["bread", "loaf", "flour"], ["river", "stream"]]


def build_model(directory, topics):
    """Write a Model2Vec model in which the words of a topic share one axis."""
    words = ["[UNK]", *(word for topic in topics for word in topic)]
    vectors = [[word in topic for topic in topics] for word in words]
    tokenizer = Tokenizer(
        models.WordPiece({word: i for i, word in enumerate(words)}, unk_token="[UNK]")
    )
    tokenizer.normalizer, tokenizer.pre_tokenizer = (
        normalizers.BertNormalizer(),
        pre_tokenizers.BertPreTokenizer(),
    )
    directory.mkdir(exist_ok=True)
    tokenizer.save(str(directory / "tokenizer.json"))
    save_file({"embeddings": numpy.array(vectors, "float32")}, directory / "model.safetensors")
    (directory / "config.json").write_text(json.dumps({"normalize": True}))
    return directory


@pytest.fixture
def host(vault, tmp_path, add_file):
    add_file("a.md", "The automobile has an engine."), add_file("b.md", "A loaf needs flour. #food")
    with connect(
        SERVER, vault, "--embedding-model", build_model(tmp_path / "model", TOPICS)
    ) as host:
        yield host


def count_vectors(home):
    (path,) = (home / "toolcrib/cache/notes").glob("*.sqlite")
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT count(*) FROM vectors").fetchone()[0]


def test_search_finds_a_synonym_and_says_that_no_word_matched(host):
    assert host.call("search_notes", query="car") == (
        "1 note matches by meaning only:\na.md\n 1: The automobile has an engine."
    )
    assert host.call("search_notes", query="river") == "No note matches."


def test_filters_and_phrases_also_apply_to_results_by_meaning(search_paths, add_file):
    add_file("c.md", "My car.")
    assert search_paths("car") == ["c.md", "a.md"]
    assert search_paths("car -engine") == search_paths('"car"') == ["c.md"]
    assert search_paths("car bread tag:food") == ["b.md"]


def test_only_changed_public_notes_are_embedded(search_paths, add_file, home, monkeypatch):
    add_file("p.md", "---\nprivate: true\n---\nautomobile")
    assert search_paths("car") == ["a.md"] and count_vectors(home) == 2
    embedded_texts, split = [], semantic.split_visible_text
    monkeypatch.setattr(
        semantic, "split_visible_text", lambda *row: embedded_texts.append(row[0]) or split(*row)
    )
    add_file("b.md", "An engine.")
    assert search_paths("car") == ["a.md", "b.md"] and embedded_texts == ["An engine."]
    add_file("a.md", "---\nprivate: true\n---\nautomobile")
    assert search_paths("car") == ["b.md"] and count_vectors(home) == 1


def test_replaced_model_does_not_reuse_old_vectors(search_paths, vault, tmp_path):
    assert search_paths("car") == ["a.md"]
    model = build_model(tmp_path / "other", [["car", "loaf"], ["automobile"]])
    with connect(SERVER, vault, "--embedding-model", model) as host:
        assert "\nb.md" in host.call("search_notes", query="car")


def test_unavailable_model_falls_back_to_keywords(add_file, vault, tmp_path):
    add_file("a.md", "car")
    with connect(SERVER, vault, "--embedding-model", tmp_path / "missing") as host:
        result = host.call("search_notes", query="car")
    assert result.startswith(
        "a.md\n 1: car\n[Searched by keywords only. Cannot load --embedding-model"
    )


def test_missing_extra_is_named(add_file, vault, monkeypatch):
    add_file("a.md", "car")
    monkeypatch.setitem(sys.modules, "model2vec", None)
    with connect(SERVER, vault, "--semantic") as host:
        assert "toolcrib[semantic]" in host.call("search_notes", query="car")
