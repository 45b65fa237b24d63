import shutil
from types import SimpleNamespace

import pytest

pytest.importorskip("onnxruntime")

from harness.base.embedding_choice import parse_choice
from harness.search.chosen import Chosen
from tests.support.embeddings import write_model

WORDS = ["[UNK]", "[CLS]", "[SEP]", "query", "passage", "a", "b", "c"]
POOLING, OWN, USAGE = "1_Pooling/config.json", "sentence_bert_config.json", "config_sentence_transformers.json"
PROMPTS = {USAGE: {"prompts": {"query": "query ", "passage": "passage "}}}


def seen(vectors):
    return " ".join(word for word, share in zip(WORDS, vectors[0], strict=True) if share)


@pytest.mark.parametrize(
    ("files", "as_query", "as_passage"),
    [
        ({}, "[UNK] [CLS] [SEP] a b", None),
        ({POOLING: {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}}, "[CLS]", None),
        ({POOLING: {"pooling_mode": "lasttoken"}}, "[SEP]", None),
        ({OWN: {"max_seq_length": 3}}, "[CLS] [SEP] a", None),
        ({OWN: {"do_lower_case": True}}, "[CLS] [SEP] a b c", None),
        (PROMPTS, "[UNK] [CLS] [SEP] query a b", "[UNK] [CLS] [SEP] passage a b"),
        (PROMPTS | {POOLING: {"include_prompt": False}}, "[UNK] [SEP] a b", None),
    ],
)
def test_a_model_is_run_as_its_files_say(tmp_path, files, as_query, as_passage):
    model = Chosen(parse_choice(str(write_model(tmp_path / "model", WORDS, files))))
    encoder = model.encoder()
    assert model.failure == ""
    assert (seen(encoder.queries(["a b C"])), seen(encoder.passages(["a b C"]))) == (as_query, as_passage or as_query)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda folder: (folder / "model.onnx").unlink(), "has no ONNX file"),
        (lambda folder: (folder / "model.onnx").write_text("junk"), "could not be loaded"),
        (lambda folder: (folder / POOLING).write_text("{"), "is not JSON"),
        (lambda folder: (folder / "modules.json").write_text('[{"type": "models.Dense"}]'), "a Dense step"),
        (shutil.rmtree, "is not a folder"),
    ],
)
def test_a_folder_that_cannot_serve_says_why(tmp_path, spoil, said):
    spoil(folder := write_model(tmp_path / "model", WORDS))
    model = Chosen(parse_choice(str(folder)))
    assert model.encoder() is None and said in model.failure and str(folder) in model.failure


@pytest.mark.slow
def test_a_hub_model_is_fetched_once_and_only_if_it_has_a_network(tmp_path, monkeypatch):
    hub, snapshot = pytest.importorskip("huggingface_hub"), tmp_path / "models--some--model/snapshots/abc"
    names, fetched = ["tokenizer.json", "model.safetensors", "code.py"], []
    about = SimpleNamespace(sha="abc")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(hub, "model_info", lambda *arguments, **options: about)
    monkeypatch.setattr(hub, "hf_hub_download", lambda model, name, revision: fetched.append(name))
    write_model(snapshot, WORDS)
    for more, works in (([], False), (["model.onnx"], True), (["model.onnx"], True)):
        about.siblings = [SimpleNamespace(rfilename=name) for name in names + more]
        assert bool(Chosen(parse_choice("some/model")).encoder()) == works
    assert fetched == ["tokenizer.json", "model.onnx"]
