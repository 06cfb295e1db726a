"""Which rows are the same case: across candidates, runs, repeats and labels. Never by position alone."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from evalkit.data.conversations import transcript
from evalkit.data.dataset import Dataset, Positions
from evalkit.errors import InputError

Keys = NDArray[np.uint64]

SIDE_ROLES = ("system", "history", "context", "prompt")
"""Inputs that may differ between paired rows. Where they do, the baseline's are kept as `baseline_<role>`."""

_RESPONSES = ("response", "baseline_response")
_MAP_ID = "Name the column that tells which rows belong together with columns={'id': '<column>'}"


def row_keys(dataset: Dataset) -> Keys:
    """A key per row, from its id or else its inputs. Keys are the same in every process and release."""
    return _ids(dataset) if _has_ids(dataset) else input_keys(dataset)


def input_keys(dataset: Dataset, stable: bool = True) -> Keys:
    """A key per row from what the model was asked, whatever its id."""
    if inputs := _inputs(dataset):
        return text_keys(dataset, inputs, stable)
    # With no inputs, equal references ("yes", "no") are different cases, not repeats of one.
    references = text_keys(dataset, ["reference"], stable)
    return _mix(references, _repeat_numbers(dataset, references))


def text_keys(dataset: Dataset, names: Sequence[str], stable: bool = True) -> Keys:
    """A key per row from the text of these roles or columns. Gaps count as absent columns do.

    Keys that are not `stable` are quicker to make, and mean nothing outside this process.
    """
    keys, digest = np.zeros(len(dataset), np.uint64), _stable_hash if stable else hash
    for name in names:
        codes, texts = _distinct(dataset, name)
        # A gap has code -1, so it takes the last.
        hashes = [digest(f"{name}\0{normalize('NFC', text).strip()}") if text else 0 for text in (*texts.tolist(), "")]
        keys += np.array(hashes, np.int64).view(np.uint64)[codes]
    return keys


def identities(dataset: Dataset, positions: Positions) -> Dataset:
    """These rows with only what pairs or groups them, since taking rows copies their text."""
    if len(positions) == len(dataset):
        return dataset
    names = [*SIDE_ROLES, "messages", "group", "candidate"]
    names += ["reference"] if dataset.ids or "prompt" not in dataset else []
    narrow = dataset.only([*map(dataset.column, names), *dataset.ids])
    return replace(dataset, frame=narrow.frame, roles=narrow.roles).take(positions)


def matching_keys(first: Dataset, second: Dataset) -> tuple[Keys, Keys]:
    """Keys for two sides, equal where rows pair, for use in this process only.

    Raises when nothing pairs, or when ids and inputs disagree.
    """
    sides = (first, second)
    by_id = _has_ids(first) and _has_ids(second)
    if not by_id and not all(_inputs(side) or "reference" in side for side in sides):
        raise InputError(f"The rows have no id, prompt, context or reference to be paired by. {_MAP_ID}.")
    ours, theirs = ((_ids if by_id else input_keys)(side, stable=False) for side in sides)
    paired = pd.Index(ours).isin(theirs)
    if not paired.any():
        same = f"value in {', '.join(map(repr, first.ids))}" if by_id else "inputs"
        by_inputs = ", or pair by inputs with columns={'id': None}" if by_id else ""
        raise InputError(f"No rows pair: none has the same {same} on both sides. {_MAP_ID}{by_inputs}.")
    if by_id and not (first.ids_mapped or second.ids_mapped):
        shared = [name for name in _inputs(first) if name in _inputs(second)] or ["reference"]
        our_inputs, their_inputs = (text_keys(side, shared, stable=False) for side in sides)
        asked = pd.Index(_mix(ours, our_inputs)).isin(_mix(theirs, their_inputs))
        if (clash := np.flatnonzero(paired & ~asked)).size:
            raise InputError(
                f"The rows with id {first.row(int(clash[0])).text(first.ids[0])} have different inputs on the two "
                f"sides ({clash.size} such rows). If they are the same cases, confirm it with "
                f"columns={{'id': {first.ids[0]!r}}}; to pair by inputs instead, pass columns={{'id': None}}."
            )
    return ours, theirs


def clusters(dataset: Dataset) -> Positions:
    """A number per row, shared by rows that are not independent: one `group`, or else repeats of one case."""
    names = cluster_names(dataset)
    numbers, known = np.zeros(len(dataset), np.intp), np.zeros(len(dataset), bool)
    for name in names:
        codes, texts = _distinct(dataset, name)
        numbers = pd.factorize(numbers * (len(texts) + 1) + codes + 1)[0]
        known |= codes >= 0
    return np.where(known, numbers, len(dataset) + np.arange(len(dataset)))


def cluster_names(dataset: Dataset, ids_repeat: bool | None = None, system_varies: bool | None = None) -> Sequence[str]:
    """The roles or columns whose values make a cluster.

    That depends on whether any candidate repeats an id or varies its system instruction. Say so where `dataset` is
    only a part of the table.
    """
    if "group" in dataset:
        return ["group"]
    if ids_repeat is None:
        ids_repeat = dataset.ids_mapped and bool(_repeat_numbers(dataset, cluster_keys(dataset, dataset.ids)).any())
    return dataset.ids if ids_repeat else _inputs(dataset, system_varies)


def cluster_keys(dataset: Dataset, names: Sequence[str]) -> Keys:
    """Equal in any process for rows with the same values of these names; 0 for a row with gaps in them all."""
    keys = np.zeros(len(dataset), np.uint64)
    for name in names:
        codes, texts = _distinct(dataset, name)
        encoded = np.array([text.encode(errors="surrogatepass") for text in texts.tolist()], object)
        hashes = pd.util.hash_array(encoded, categorize=False)
        keys = _mix(np.append(hashes, np.uint64(0))[codes], keys)
    return keys


def sample_rows(dataset: Dataset, count: int) -> Dataset:
    """The same `count` cases for every candidate and every run, in input order."""
    keys = _ids(dataset) if dataset.ids_mapped else input_keys(dataset)
    lots = _mix(keys, _repeat_numbers(dataset, keys))
    distinct, holders = np.unique(lots, return_counts=True)
    drawn = distinct[np.argsort(-holders, kind="stable")[:count]]  # Cases that every candidate has come first.
    return dataset.take(np.flatnonzero(np.isin(lots, drawn)))


def with_baseline(dataset: Dataset, name: str, shown: Sequence[str]) -> Dataset:
    """Give every other candidate's rows the paired response of candidate `name`; a gap where none pairs.

    `shown` is what the judge will see. Rows that differ there are different cases, even under one prompt.
    """
    details = text_keys(dataset, [each for each in shown if each not in (*SIDE_ROLES, *_RESPONSES)], stable=False)
    partners = np.full(len(dataset), -1)
    base = dataset.candidates[name]
    for positions in dataset.candidates.values():
        if positions is not base:
            ours, theirs = matching_keys(identities(dataset, positions), identities(dataset, base))
            if not pd.Index(theirs).is_unique:
                ours, theirs = _mix(ours, details[positions]), _mix(theirs, details[base])
            found = _partners(ours, theirs)
            partners[positions] = np.where(found >= 0, base[found], -1)
    paired = partners >= 0

    def of_partners(role: str) -> "pd.Series[str]":
        return dataset.frame[dataset.roles[role]].iloc[partners].set_axis(dataset.frame.index).where(paired)

    added = {"baseline_response": of_partners("response")}
    for role in SIDE_ROLES:
        codes, _ = pd.factorize(np.array(dataset.texts(role), dtype=object))
        if (codes != codes[partners])[paired].any():
            added[f"baseline_{role}"] = of_partners(role)
    if dataset.roles.get("baseline_response") == "baseline_response":
        added["baseline_candidate_response"] = added.pop("baseline_response")  # The user's own column stays.
    response = next(column for column in added if column.endswith("response"))
    roles = {**dataset.roles, "baseline_response": response}
    return replace(dataset, frame=dataset.frame.assign(**added), roles=roles, baseline=name)


def _partners(ours: Keys, theirs: Keys) -> Positions:
    """For each of our rows, one of theirs with the same key, or -1. Repeats take turns."""
    order = np.argsort(theirs, kind="stable")
    first, last = (np.searchsorted(theirs[order], ours, side) for side in ("left", "right"))
    turn = pd.Series(ours).groupby(ours).cumcount().to_numpy() % np.maximum(last - first, 1)
    return np.where(last > first, order[np.minimum(first + turn, len(order) - 1)], -1)


def _has_ids(dataset: Dataset) -> bool:
    return bool(dataset.ids) and not dataset.frame[list(dataset.ids)].isna().any(axis=None)


def _ids(dataset: Dataset, stable: bool = True) -> Keys:
    # Named by their place, so that renaming an id column keeps the keys.
    frame = dataset.frame[list(dataset.ids)].set_axis([f"id {n}" for n in range(len(dataset.ids))], axis=1)
    return text_keys(Dataset(frame, {}), list(frame.columns), stable)


def _inputs(dataset: Dataset, system_varies: bool | None = None) -> list[str]:
    names = [name for name in ("prompt", "context", "history") if name in dataset]
    if "prompt" not in dataset and "messages" in dataset:
        names.append("messages")
    # One system instruction for all of a candidate's rows describes the candidate, not the case.
    if system_varies is None and "system" in dataset:
        codes, _ = _distinct(dataset, "system")
        system_varies = any(np.ptp(codes[positions]) for positions in dataset.candidates.values())
    return [*names, "system"] if system_varies else names


def _distinct(dataset: Dataset, name: str) -> tuple[Positions, "pd.Index[str]"]:
    """A code per row, -1 for a gap, and the text of each code."""
    column = dataset.column(name)
    if name in ("history", "messages"):
        # Each candidate has its own earlier answers; the user's turns are what they share.
        cells = pd.Series([transcript(value, "user") for value in dataset.values(name)], dtype=object)
    elif column is not None and isinstance(dataset.frame[column].dtype, pd.StringDtype):
        cells = dataset.frame[column]
    elif column is not None and pd.api.types.is_integer_dtype(dataset.frame[column]):
        codes, numbers = pd.factorize(dataset.frame[column])
        return codes, pd.Index(pa.array(numbers).cast(pa.large_string()), dtype="str")
    else:
        cells = pd.Series(dataset.texts(name), dtype=object)
    return pd.factorize(cells)


def _repeat_numbers(dataset: Dataset, keys: Keys) -> Keys:
    """How many earlier rows of the same candidate have each row's key."""
    numbers = np.zeros(len(dataset), np.uint64)
    for positions in dataset.candidates.values():
        numbers[positions] = pd.Series(keys[positions]).groupby(keys[positions], sort=False).cumcount()
    return numbers


def _stable_hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), "little", signed=True)


def _mix(keys: Keys, others: Keys) -> Keys:
    return keys + others * np.uint64(0x9E3779B97F4A7C15)
