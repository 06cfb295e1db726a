"""The user's own work, as plain files: each version of each rubric, what was run, and labels."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from evalkit.calibration import Labels
from evalkit.calibration.journal import append_line
from evalkit.errors import InputError, require_format
from evalkit.files import StrPath, replacing
from evalkit.metrics import Metric
from evalkit.metrics.builtin import metric_names
from evalkit.metrics.judged import JudgedMetric

FORMAT = 1
"""The version of a line in `runs.jsonl`."""


@dataclass(frozen=True)
class Version:
    """One wording of a rubric. Its `path` is a metric file, which `ek.evaluate` and the command line take."""

    number: int
    metric: Metric
    path: Path
    saved: datetime


class Workspace:
    """A folder that is made at the first write. Nothing in it is ever overwritten, so kernels can share it.

    >>> from evalkit import types
    >>> workspace = Workspace("my-workspace")
    >>> polite = types.Metric(name="general_quality", guidelines="Stays polite.")
    >>> [workspace.add(each).number for each in (polite, polite.replace(guidelines="Stays brief."), polite)]
    [1, 2, 1]
    >>> workspace.versions("general_quality")[-1].metric.guidelines
    ('Stays brief.',)
    """

    def __init__(self, folder: StrPath = "evalkit-workspace") -> None:
        self.folder = Path(folder).expanduser().resolve()
        self._read: dict[Path, Version] = {}

    def __repr__(self) -> str:
        return f"Workspace({self.folder.name!r})"

    @property
    def labels(self) -> Labels:
        """The labels given in the workbench, for `ek.calibrate`."""
        return Labels(self.folder / "labels.jsonl")

    def versions(self, name: str) -> list[Version]:
        """A rubric's versions, oldest first."""
        # Some file systems take "Tone" and "tone" for one folder.
        return [version for version in self._versions_in(self._folder_of(name)) if version.metric.name == name]

    def latest(self) -> list[Metric]:
        """The newest version of every rubric."""
        versions = (
            version for folder in sorted(self.folder.glob("rubrics/*/")) for version in self._versions_in(folder)
        )
        return list({version.metric.name: version.metric for version in versions}.values())

    def find(self, metric: Metric) -> Version | None:
        """The version with exactly this wording, if there is one."""
        # Criteria in another order are equal as dicts, but make another prompt.
        same = (each for each in self.versions(metric.name) if each.metric.signature == metric.signature)
        return next(same, None)

    def add(self, metric: Metric) -> Version:
        """Keep a rubric as its next version, unless it is one already."""
        if found := self.find(metric):
            return found
        folder = self._folder_of(metric.name)
        folder.mkdir(parents=True, exist_ok=True)
        for number in count(max(_numbered(folder), default=0) + 1):
            path = folder / f"v{number}.yaml"
            try:
                path.touch(exist_ok=False)  # Claims the number, whatever another kernel is doing.
            except FileExistsError:
                continue
            with replacing(path) as draft:
                draft.write_text(metric.to_yaml(), "utf-8")
            break
        return self._version(number, path)

    def log_run(self, data: str, metrics: Sequence[Metric], options: Mapping[str, Any]) -> None:
        """Keep each rubric of a run as a version, and note the run under `data`, a name for its dataset.

        Users' own code is left out, so that reading a workspace never imports any.
        """
        noted: list[dict[str, Any]] = []
        for metric in metrics:
            if isinstance(metric, JudgedMetric):
                noted.append({"name": metric.name, "version": self.add(metric).number})
            elif metric.name in metric_names() and metric == Metric(name=metric.name):
                noted.append({"name": metric.name})
        if any("version" in each for each in noted):
            time = datetime.now(UTC).isoformat(timespec="seconds")
            line = {"format": FORMAT, "time": time, "data": data, "metrics": noted, "options": options}
            append_line(self.folder / "runs.jsonl", json.dumps(line).encode())

    def runs(self, data: str) -> Iterator[tuple[list[Metric], dict[str, Any]]]:
        """The metrics and options of each run noted under `data`, newest first."""
        log = self.folder / "runs.jsonl"
        for text in reversed(log.read_bytes().splitlines() if log.exists() else []):
            try:
                line = json.loads(text)
            except ValueError:
                continue
            require_format("This workspace", line["format"], FORMAT)
            if line["data"] == data and (metrics := [found for each in line["metrics"] for found in self._noted(each)]):
                yield metrics, line["options"]

    def _noted(self, noted: Mapping[str, Any]) -> list[Metric]:
        if "version" not in noted:
            return [Metric(name=noted["name"])]
        return [each.metric for each in self.versions(noted["name"]) if each.number == noted["version"]]

    def _folder_of(self, name: str) -> Path:
        return self.folder / "rubrics" / file_name(name)

    def _versions_in(self, folder: Path) -> list[Version]:
        # An empty file is a number that another kernel has just claimed.
        return [
            self._version(number, path) for number, path in sorted(_numbered(folder).items()) if path.stat().st_size
        ]

    def _version(self, number: int, path: Path) -> Version:
        saved = datetime.fromtimestamp(path.stat().st_mtime).astimezone()
        if path not in self._read or self._read[path].saved != saved:
            try:
                self._read[path] = Version(number, Metric.load(path), path, saved)
            except InputError as error:
                raise InputError(f"In the workspace, rubrics/{path.parent.name}/{path.name}: {error}") from None
        return self._read[path]


def file_name(name: str) -> str:
    """A metric's name as one harmless part of a path, in any script."""
    return re.sub(r"[^\w-]", "_", name)[:60]


def _numbered(folder: Path) -> dict[int, Path]:
    return {int(path.stem[1:]): path for path in folder.glob("v*.yaml") if path.stem[1:].isdecimal()}
