"""Loading a model on the runtime that suits this machine. One of each sort stays in memory between runs."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_dir

from evalkit.errors import JudgeError
from evalkit.judges.local import conversion, deberta, llama
from evalkit.judges.local.conversion import Floats32
from evalkit.judges.local.repository import Repository, announce
from evalkit.judges.local.vocabulary import Vocabulary
from evalkit.judges.local.worker import prepare

_CONVERSION = 1
"""Raise it when a graph changes, so that older conversions are made again."""
_CPU_TOKENS = 4096
"""What keeps the default judge under 6 GB."""


@dataclass(frozen=True, slots=True)
class ChatModel:
    vocabulary: Vocabulary
    next_logits: Callable[[Sequence[Sequence[int]]], Floats32]
    longest: int
    version: str | None


@dataclass(frozen=True, slots=True)
class EntailmentModel:
    vocabulary: Vocabulary
    classify: Callable[[Sequence[int]], Floats32]
    entailment: int
    """Which of its logits is that of entailment."""
    version: str | None


@lru_cache(maxsize=1)
def chat_model(repository: Repository) -> ChatModel:
    folder, revision, config = _fetch(repository)
    vocabulary = Vocabulary(folder)
    vocabulary.chat([{"role": "user", "content": ""}])  # A model that cannot chat is refused before it is converted.
    longest = config.get("max_position_embeddings", _CPU_TOKENS)
    if llama.fits(config) and not _gpu():
        network = llama.Llama(_converted(llama.build, repository, folder, revision))
        longest = min(longest, _CPU_TOKENS)
    else:
        network = _through_torch(repository).CausalModel(folder, _gpu())
    return ChatModel(vocabulary, network.next_logits, longest, _version(repository, revision))


@lru_cache(maxsize=1)
def entailment_model(repository: Repository) -> EntailmentModel:
    folder, revision, config = _fetch(repository)
    named = config.get("id2label", {})
    labels = [named[str(index)].lower() for index in range(len(named))]
    if "entailment" not in labels:
        raise JudgeError(f"{repository.name} is no entailment model: its labels are {labels}.")
    if deberta.fits(config) and not _gpu():
        network = deberta.Deberta(_converted(deberta.build, repository, folder, revision))
    else:
        network = _through_torch(repository).Classifier(folder, _gpu())
    version = _version(repository, revision)
    return EntailmentModel(Vocabulary(folder), network.classify, labels.index("entailment"), version)


def _fetch(repository: Repository) -> tuple[Path, str, dict[str, Any]]:
    folder, revision = repository.fetch()
    if not (folder / "tokenizer.json").exists() or not any(folder.glob("model*.safetensors")):
        raise JudgeError(f"{repository.name} lacks tokenizer.json or safetensors weights. Name a model that has both.")
    announce(f"Loading the embedded judge's model {repository.name}.")
    return folder, revision, json.loads((folder / "config.json").read_bytes())


def _version(repository: Repository, revision: str) -> str | None:
    """A pinned model has only one version, which the judge's identity names."""
    return None if repository.revision else f"{repository.name}@{revision[:7]}"


def _converted(build: Callable[..., None], repository: Repository, folder: Path, revision: str) -> Path:
    home = Path(os.environ.get("EVALKIT_MODELS_DIR") or Path(user_cache_dir("evalkit"), "models")).expanduser()
    target = home / f"{repository.name.replace('/', '--')}-{revision[:12]}-v{_CONVERSION}.onnx"
    if not target.exists():
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                announce(f"Converting {repository.name} to 8 bits, once. This can take a minute or two.")
                prepare(f"converting {repository.name} to 8 bits, once")
                conversion.convert(build, folder, target)
    prepare(None)
    return target


def _has_torch() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def _gpu() -> str | None:
    if not _has_torch():
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None


def _through_torch(repository: Repository) -> Any:
    if not _has_torch():
        raise JudgeError(
            f"{repository.name} has an architecture that needs PyTorch. "
            'In your clone of evalkit, run: pip install ".[local-torch]"'
        )
    from evalkit.judges.local import pytorch

    return pytorch
