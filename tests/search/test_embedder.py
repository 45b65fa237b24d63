import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from harness.search.embedding import load_embedder, unavailable_reason


def test_the_switch_turns_vectors_off():
    assert load_embedder() is None
    assert "SOUL_EMBEDDINGS" in unavailable_reason()


def test_a_vector_does_not_depend_on_its_batch(with_vectors):
    embedder = load_embedder()
    if embedder is None:
        pytest.skip(unavailable_reason())
    texts = ["the cat sat", "a kitten is sitting", "port 8080", "", "long " * 2000, *"abcd"]
    together = embedder.embed(texts)
    alone = embedder.token_vectors(texts[0]).mean(axis=0)
    assert together.shape == (9, 384) and together.dtype == "float32"
    assert (together**2).sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert together[0] == pytest.approx(alone / (alone @ alone) ** 0.5, abs=1e-6)
    assert together[0] @ together[1] > together[0] @ together[2] + 0.3


def test_the_model_reads_a_text_once_and_keeps_only_so_much(with_vectors, monkeypatch):
    embedder = load_embedder()
    if embedder is None:
        pytest.skip(unavailable_reason())
    session = Mock(wraps=embedder._session)
    monkeypatch.setattr(embedder, "_session", session)
    texts = [f"Shard {number} rejects rows without a region." for number in range(9)]
    embedder.expect(texts)
    assert (embedder.embed_new(texts) == embedder.embed(texts)).all()
    embedder.token_vectors(texts[0].upper())
    assert session.run.call_count == len(texts)
    monkeypatch.setattr("harness.search.embedding._CACHED_PIECES", 20)
    embedder.token_vectors(texts[1])
    embedder.token_vectors(texts[2])
    assert session.run.call_count == len(texts) + 1


def test_a_text_expected_without_its_pieces_has_the_same_vector(with_vectors):
    embedder = load_embedder()
    if embedder is None:
        pytest.skip(unavailable_reason())
    text = "The ledger refuses an entry dated in a closed period."
    embedder.expect([text], pieces=False)
    vector = embedder.embed([text])[0]
    pieces = embedder.token_vectors(text)
    mean = pieces.mean(axis=0)
    assert len(pieces) > 10 and vector == pytest.approx(mean / (mean @ mean) ** 0.5, abs=1e-6)


def test_with_no_model_it_says_why(with_vectors, tmp_path):
    pytest.importorskip("huggingface_hub")
    script = (
        "from harness.search.embedding import load_embedder as load, unavailable_reason as why\n"
        "print(load(download=False), why()); print(load(), why())"
    )
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    first, second = run.stdout.splitlines()
    assert first.startswith("None") and "not been downloaded" in first
    assert second.startswith("None") and "could not be downloaded" in second


def test_embedding_leaves_nothing_in_a_fresh_home_and_uses_the_pinned_model(with_vectors, tmp_path):
    if load_embedder() is None:
        pytest.skip(unavailable_reason())
    script = (
        "from harness.search import embedding\n"
        "embedding.load_embedder(download=False).embed(['a text'])\n"
        "import os; assert 'OPENBLAS_NUM_THREADS' not in os.environ\n"
        "from huggingface_hub import constants\n"
        "print(constants.HF_HUB_DISABLE_TELEMETRY, all(embedding.REVISION in x for x in embedding._cached_files()))"
    )
    environment = {name: value for name, value in os.environ.items() if not ("TELEMETRY" in name or "BLAS" in name)}
    home = tmp_path / "fresh"
    home.mkdir()
    command = [sys.executable, "-c", script]
    run = subprocess.run(command, env=environment | {"HOME": str(home)}, capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["True", "True"]
    assert list(home.rglob("*")) == []
