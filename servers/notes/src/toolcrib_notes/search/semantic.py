"""Keep one embedding per public note in the index, and fuse similarity with keyword scores."""

import json
from sqlite3 import Connection
from typing import Any, NamedTuple

from toolcrib_shared import checkpoint

from ..index.store import get_revision
from ..index.tokenizer import split_visible_text
from .embedding_model import LoadedModel
from .ranking import Scores

SEMANTIC_WEIGHT = 0.75
"""The weight of the similarity's z-score. That of the keyword score is 1."""
MIN_SIMILARITY = 0.2
"""The cosine similarity from which a note without any of the terms is a result."""
MAX_EMBEDDED_CHARS = 8000
_BATCH_SIZE = 500


class _VectorMatrix(NamedTuple):
    version: tuple[int, str]
    note_ids: Any
    vectors: Any


class SemanticIndex:
    """The vectors of one vault. The caller must hold the index store's lock."""

    def __init__(self) -> None:
        self._matrix: _VectorMatrix | None = None

    def fuse_scores(
        self,
        db: Connection,
        model: LoadedModel,
        text: str,
        scores: Scores,
        eligible_ids: set[int] | None,
    ) -> Scores:
        """Return the weighted sum of the z-scores of `scores` and of the similarity to `text`."""
        import numpy

        _, note_ids, vectors = self._load_matrix(db, model)
        if not len(note_ids):
            return scores
        query_vector = model.encoder.encode([text], normalize=True)[0].astype(numpy.float32)
        # `einsum` runs on one thread; BLAS would start a pool that spins after each search.
        similarities = numpy.einsum("ij,j->i", vectors, query_vector)
        keyword_scores = numpy.array([scores.get(note_id, 0.0) for note_id in note_ids.tolist()])
        fused = _to_z_scores(keyword_scores) + SEMANTIC_WEIGHT * _to_z_scores(similarities)
        is_result = (keyword_scores > 0) | (similarities >= MIN_SIMILARITY)
        pairs = zip(note_ids[is_result].tolist(), fused[is_result].tolist(), strict=True)
        return {i: score for i, score in pairs if eligible_ids is None or i in eligible_ids}

    def _load_matrix(self, db: Connection, model: LoadedModel) -> _VectorMatrix:
        import numpy

        version = (get_revision(db), model.key)
        if self._matrix is None or self._matrix.version != version:
            _embed_new_notes(db, model)
            rows = db.execute(
                "SELECT note, vector FROM vectors WHERE model = ?", (model.key,)
            ).fetchall()
            vectors = numpy.frombuffer(b"".join(vector for _, vector in rows), "<f2")
            matrix = vectors.astype(numpy.float32).reshape(len(rows), model.encoder.dim)
            self._matrix = _VectorMatrix(version, numpy.array([i for i, _ in rows]), matrix)
        return self._matrix


def _embed_new_notes(db: Connection, model: LoadedModel) -> None:
    """Embed the notes that lack a vector. Changing or removing a note deletes its vector."""
    select_missing = "SELECT note FROM texts EXCEPT SELECT note FROM vectors WHERE model = ?"
    note_ids = [note_id for (note_id,) in db.execute(select_missing, (model.key,))]
    select_text = "SELECT names, hidden_spans, substr(text, 1, ?) FROM texts WHERE note = ?"
    for start in range(0, len(note_ids), _BATCH_SIZE):
        checkpoint()
        batch = note_ids[start : start + _BATCH_SIZE]
        rows = (db.execute(select_text, (MAX_EMBEDDED_CHARS, i)).fetchone() for i in batch)
        texts = [
            f"{names}\n{split_visible_text(text, json.loads(spans))[0]}"
            for names, spans, text in rows
        ]
        vectors = model.encoder.encode(texts, max_length=None, normalize=True).astype("<f2")
        with db:
            db.executemany(
                "INSERT INTO vectors VALUES (?, ?, ?)",
                (
                    (i, model.key, vector.tobytes())
                    for i, vector in zip(batch, vectors, strict=True)
                ),
            )


def _to_z_scores(values: Any) -> Any:
    return (values - values.mean()) / (values.std() or 1)
