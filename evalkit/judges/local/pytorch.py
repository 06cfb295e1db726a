"""Any other architecture, and any model on a GPU, through `transformers`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, DynamicCache

from evalkit.judges.local.conversion import Floats32
from evalkit.judges.local.llama import shared_length
from evalkit.judges.local.worker import stop_if_cancelled


class CausalModel:
    """Keeps the last prompt's keys and values, so a shared beginning is read once."""

    def __init__(self, folder: Path, gpu: str | None) -> None:
        # Most processors have no 16-bit arithmetic, and emulating it is several times slower.
        self._model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype="auto" if gpu else torch.float32)
        self._model.to(gpu or "cpu")
        self._last: list[int] = []
        self._cache: Any = None

    def next_logits(self, prompts: Sequence[Sequence[int]]) -> Floats32:
        return np.stack([self._after(list(prompt)) for prompt in prompts])

    def _after(self, prompt: list[int]) -> Floats32:
        stop_if_cancelled()
        shared, self._last = shared_length(prompt[:-1], self._last), []
        if not shared:
            self._cache = DynamicCache(config=self._model.config)
        elif extra := self._cache.get_seq_length() - shared:
            self._cache.crop(-extra)
        ids = torch.tensor([prompt[shared:]], device=self._model.device)
        with torch.inference_mode():
            logits = self._model(ids, past_key_values=self._cache, use_cache=True, logits_to_keep=1).logits
        # Sliding windows and recurrent layers forget, so they cannot be wound back to a shared beginning.
        if all(type(layer).__name__ == "DynamicLayer" for layer in self._cache.layers):
            self._last = prompt
        return np.asarray(logits[0, -1].float().cpu())


class Classifier:
    def __init__(self, folder: Path, gpu: str | None) -> None:
        self._model: Any = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
        self._model.to(gpu or "cpu")

    def classify(self, ids: Sequence[int]) -> Floats32:
        with torch.inference_mode():
            return np.asarray(self._model(torch.tensor([ids], device=self._model.device)).logits[0].cpu())
