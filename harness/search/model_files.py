"""Where a chosen model's files are: in the user's folder, or in the Hugging Face cache."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from harness.base.embedding_choice import Choice, Source
from harness.base.files import write_atomic
from harness.search.chosen import ModelError
from harness.search.embedding import PROBE_SECONDS, first_line, hub_folder

TOKENIZER = "tokenizer.json"
# The smallest and quickest first.
_NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_SETTINGS = (
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
    "1_Pooling/config.json",
)
# Our own ref in the cache. It is written last, and stays when another program fetches a newer version.
_REF = "refs/soul-harness"


def folder_of(choice: Choice, download: bool) -> Path:
    if choice.source is Source.FOLDER:
        return Path(choice.name)
    cached = Path(hub_folder(choice.name))
    with suppress(OSError, ValueError, ModelError):
        folder = cached / "snapshots" / (cached / _REF).read_text().strip()
        if network_in(folder):
            return folder
    if not download:
        raise ModelError("has not been downloaded yet (`soul reindex` does that)")
    try:
        return _download(choice.name, cached)
    except ModelError:
        raise
    except Exception as error:  # The library's errors share no base.
        raise ModelError(f"could not be downloaded ({first_line(error)})") from None


def network_in(folder: Path) -> Path:
    if not folder.is_dir():
        raise ModelError("is not a folder")
    return folder / _network_among([name for name in (*_NETWORKS, TOKENIZER) if (folder / name).is_file()])


def _network_among(names: Collection[str]) -> str:
    if not (network := next((name for name in _NETWORKS if name in names), "")):
        raise ModelError(
            "has no ONNX file (model.onnx or onnx/model.onnx). Name a copy that has one, export it with "
            "`optimum-cli export onnx` and name that folder, or serve it with Ollama or llama.cpp and give MODEL@URL"
        )
    if TOKENIZER not in names:
        raise ModelError(f"has no {TOKENIZER}")
    return network


def _download(model: str, cached: Path) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    about = model_info(model, timeout=PROBE_SECONDS)
    names = [each.rfilename for each in about.siblings or ()]
    network = _network_among(names)
    # A large network keeps its weights beside it, as model.onnx_data.
    for name in (name for name in names if name in (TOKENIZER, *_SETTINGS) or name.startswith(network)):
        hf_hub_download(model, name, revision=about.sha)
    (cached / _REF).parent.mkdir(exist_ok=True)
    write_atomic(cached / _REF, str(about.sha))
    return cached / "snapshots" / str(about.sha)
