"""A chosen model that runs here, in the way that its own sentence-transformers files describe."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.search.chosen import ModelError
from harness.search.embedding import first_line, load_tokenizer, open_session
from harness.search.encoder import PROBE, Encoder, checked_units
from harness.search.model_files import TOKENIZER, network_in

if TYPE_CHECKING:
    from harness.search.embedding import Vectors

_MOST_TOKENS = 512
_MOST_CHARACTERS = 4000
_POOLED = "sentence_embedding"
# By their names in 1_Pooling/config.json. All but the direction is lost in normalising.
_POOLINGS: "dict[str, Callable[[Vectors], Vectors]]" = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len": lambda states: states.mean(axis=0),
    "weightedmean": lambda states: np.arange(1, len(states) + 1, dtype=np.float32) @ states,
}
_INPUTS: dict[str, Callable[[list[int]], Sequence[int]]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": lambda ids: [1] * len(ids),
    "token_type_ids": lambda ids: [0] * len(ids),
    "position_ids": lambda ids: range(len(ids)),
}


class OnnxModel(Encoder):
    def __init__(self, folder: Path) -> None:
        try:
            self._session = open_session(str(network_in(folder)))
            self._token_ids = load_tokenizer(str(folder / TOKENIZER))
            self._read_settings(folder)
        except ModelError:
            raise
        except Exception as error:  # These libraries share no base error, and the settings may be of any shape.
            raise ModelError(f"could not be loaded ({first_line(error)})") from None
        self._vector = lru_cache(maxsize=256)(self._compute_vector)

    def queries(self, texts: Sequence[str]) -> "Vectors":
        return self._vectors(self._query_prefix, texts)

    def passages(self, texts: Sequence[str]) -> "Vectors":
        return self._vectors(self._passage_prefix, texts)

    def fingerprint(self) -> "Vectors":
        vector: Vectors = self.passages([PROBE])[0]
        return vector

    def _read_settings(self, folder: Path) -> None:
        self._inputs = {each.name: np.int32 if "32" in each.type else np.int64 for each in self._session.get_inputs()}
        if unknown := sorted(self._inputs.keys() - _INPUTS.keys()):
            raise ModelError(f"wants an input, {unknown[0]}, that a sentence model does not. Serve it as MODEL@URL")
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = _POOLED if _POOLED in outputs else outputs[0]
        steps = {step["type"].rpartition(".")[2] for step in _settings(folder, "modules.json")}
        if _POOLED not in outputs and (missing := sorted(steps - {"Transformer", "Pooling", "Normalize"})):
            raise ModelError(f"has a {missing[0]} step that its ONNX file leaves out. Serve it as MODEL@URL")
        self._read_pooling(_settings(folder, "1_Pooling/config.json"))

        own = _settings(folder, "sentence_bert_config.json")
        lengths = (
            own.get("max_seq_length"),
            _settings(folder, "config.json").get("max_position_embeddings"),
            None if own.get("max_seq_length") else _settings(folder, "tokenizer_config.json").get("model_max_length"),
        )
        self._length = int(min(filter(None, (*lengths, _MOST_TOKENS))))
        self._lowers = bool(own.get("do_lower_case"))

        usage = _settings(folder, "config_sentence_transformers.json")
        prompts = usage.get("prompts") or {}
        usual = prompts.get(usage.get("default_prompt_name"), "")
        self._query_prefix = str(prompts.get("query") or usual)
        self._passage_prefix = str(next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), usual))

    def _read_pooling(self, pooling: dict[str, Any]) -> None:
        flagged = [key.removeprefix("pooling_mode_") for key, on in pooling.items() if "mode_" in key and on]
        named = pooling.get("pooling_mode") or flagged or "mean"
        names = [named] if isinstance(named, str) else named
        modes = [name.removesuffix("_tokens").removesuffix("_token") for name in names]
        if unknown := [mode for mode in modes if mode not in _POOLINGS]:
            raise ModelError(f"pools by {unknown[0]}, which is not known here. Serve it as MODEL@URL")
        self._poolings = [_POOLINGS[mode] for mode in modes]
        self._pools_prefix = pooling.get("include_prompt", True) or modes == ["cls"]

    def _vectors(self, prefix: str, texts: Sequence[str]) -> "Vectors":
        try:
            return checked_units([self._vector(prefix, text[:_MOST_CHARACTERS]) for text in texts])
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"failed on a text ({first_line(error)})") from None

    def _compute_vector(self, prefix: str, text: str) -> "Vectors":
        ids = self._ids(prefix + text)
        if len(ids) > self._length:
            ids = [*ids[: self._length - 1], ids[-1]]
        inputs = {name: np.array([_INPUTS[name](ids)], dtype=kind) for name, kind in self._inputs.items()}
        states: Vectors = self._session.run([self._output], inputs)[0][0]
        if states.ndim == 1:
            return states
        if prefix and not self._pools_prefix:
            states = states[min(len(self._ids(prefix.rstrip())), len(states)) - 1 :]
        return np.concatenate([pool(states) for pool in self._poolings])

    def _ids(self, text: str) -> list[int]:
        return self._token_ids((text.lower() if self._lowers else text).encode(errors="replace").decode())


def _settings(folder: Path, name: str) -> Any:
    try:
        return json.loads((folder / name).read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        raise ModelError(f"has a {name} that is not JSON") from None
