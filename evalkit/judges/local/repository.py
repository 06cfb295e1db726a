"""Where a model's files come from: a folder, or the Hugging Face hub."""

import json
import re
import sys
from dataclasses import dataclass
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from evalkit.errors import InputError, JudgeError
from evalkit.judges.local.worker import prepare, stop_if_cancelled

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_SMALL_FILES = ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"]
_SMALL_FILES += ["chat_template.jinja", "model.safetensors.index.json"]


@dataclass(frozen=True, slots=True)
class Repository:
    """A model, named but not yet fetched."""

    name: str
    """Its hub id, or its folder's last part."""
    revision: str | None = None
    path: Path | None = None

    @classmethod
    def of(cls, model: str) -> "Repository":
        path = Path(model).expanduser()
        if (path / "config.json").is_file():
            files = sorted((each.name, each.stat().st_size, each.stat().st_mtime_ns) for each in path.iterdir())
            return cls(path.resolve().name, sha256(repr(files).encode()).hexdigest(), path.resolve())
        if not _HUB_ID.fullmatch(model):
            raise InputError(f"{path.name!r} is neither a hub id (owner/model) nor a folder that holds a config.json.")
        return cls(model)

    def fetch(self) -> tuple[Path, str]:
        """The folder with the model's files, and their revision. Only missing files need the network."""
        if self.path:
            return self.path, str(self.revision)
        from huggingface_hub import errors

        try:
            folder = self._settings()
            if missing := [name for name in _weights(folder) if not (folder / name).exists()]:
                self._download(folder, missing)
        except (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError):
            raise JudgeError(
                f"The hub has no model {self.name!r} with safetensors weights that you may read. "
                "Check the name; a gated model needs HF_TOKEN."
            ) from None
        except (OSError, errors.HTTPError) as error:  # type: ignore[attr-defined]
            cause = getattr(error, "strerror", None) or "the Hugging Face hub cannot be reached, or refuses it"
            raise JudgeError(
                f"{self.name} could not be downloaded: {cause}. Check the name and the network, then run again: "
                'what has arrived is kept. Without a network, copy a model here and use judge="local/<folder>".'
            ) from error
        return folder, folder.name

    def _settings(self) -> Path:
        from huggingface_hub import snapshot_download, try_to_load_from_cache

        if isinstance(config := try_to_load_from_cache(self.name, "config.json", revision=self.revision), str):
            folder = Path(config).parent
            if all((folder / name).exists() for name in ("tokenizer.json", *_weights(folder))):
                return folder
        return Path(snapshot_download(self.name, revision=self.revision, allow_patterns=_SMALL_FILES))

    def _download(self, folder: Path, names: list[str]) -> None:
        """The hub's client starts an interrupted file again from nothing, so we keep the part and ask for the rest."""
        from filelock import FileLock
        from huggingface_hub import get_hf_file_metadata, hf_hub_url
        from huggingface_hub.file_download import http_get
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        urls = {name: hf_hub_url(self.name, name, revision=folder.name) for name in names}
        facts = {name: get_hf_file_metadata(url) for name, url in urls.items()}
        size = sum(each.size or 0 for each in facts.values())
        announce(f"Downloading {self.name} ({size / 1e9:.1f} GB), once. Your data stays on this machine.")
        for name, url in urls.items():
            target, part, fact = folder / name, folder.parent.parent / f"{folder.name}-{name}.part", facts[name]
            before = sum(facts[each].size or 0 for each in names[: names.index(name)])
            with FileLock(part.with_suffix(".lock")):
                if target.exists():
                    continue
                with part.open("ab") as file:
                    sink: Any = _Sink(file, self.name, before, size)
                    sizes = {"resume_size": file.tell(), "expected_size": fact.size}
                    http_get(url, sink, headers=build_hf_headers(), displayed_filename=name, **sizes)  # type: ignore[arg-type]
                with part.open("rb") as file:
                    whole = len(fact.etag or "") != 64 or file_digest(file, "sha256").hexdigest() == fact.etag
                if not whole:
                    part.unlink()
                    raise JudgeError(f"{name} of {self.name} arrived damaged, and was deleted. Run again.")
                part.replace(target)


class _Sink:
    """A file being downloaded, which reports how far the whole model is and can be interrupted."""

    def __init__(self, file: Any, model: str, before: int, size: int) -> None:
        self._file, self._model, self._before, self._size = file, model, before, size

    def write(self, chunk: bytes) -> None:
        stop_if_cancelled()
        self._file.write(chunk)
        done = self._before + self._file.tell()
        prepare(f"downloading {self._model}, {done / 1e9:.1f} of {self._size / 1e9:.1f} GB")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def _weights(folder: Path) -> list[str]:
    index = folder / "model.safetensors.index.json"
    names = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    return sorted({Path(name).name for name in names})


def announce(message: str) -> None:
    print(f"evalkit: {message}", file=sys.stderr, flush=True)
