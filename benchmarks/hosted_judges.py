"""Judged runs against a scripted server: evalkit beside Ragas and Phoenix, the fastest peers by wall time and by CPU.

    python -m benchmarks.hosted_judges [--peers VENVS] [CASE ...]

VENVS holds a virtual environment per peer: `ragas` (ragas, "langchain-community<0.4.2") and `phoenix`
(arize-phoenix-evals, openai). Run it with peers under `unshare -rn` with loopback up, so that no telemetry can leave.
Every run is a fresh process with default settings, timed after its imports. It prints one JSON line.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.servers import KEY, Server, Status, Text

DRIVER = Path(__file__).with_name("hosted_drivers.py")


class AnyClient(Server):
    """Scores row n as 2 + n % 4, in whichever shape the client asks for."""

    def answer(self, request):
        score = 2 + row_of(request) % 4
        reason = "The answer covers the question and matches the reference where it matters."
        if request.schema is None:
            return json.dumps({"feedback": reason, "score": score})
        fields = request.schema["properties"].items()
        return json.dumps({name: str(score) if "enum" in field else reason for name, field in fields})


def row_of(request):
    found = re.search(r"Question (\d+):", request.prompt)
    return int(found[1]) if found else 0


def flaky(request):
    draw = random.Random(f"{row_of(request)} {request.repeat}").random()
    return Status(500) if draw < 0.05 else Text('{"reason": "The answer cov', "length") if draw < 0.1 else None


# Case: the server's settings, then each run's label and job. Runs of a case share a cache.
CASES = {
    "default": ({"latency": 0.2}, {"500 rows at 200 ms": {}}),
    "cpu": ({}, {"500 rows at 0 ms": {"concurrency": 64}}),
    "limit": ({"latency": 2.0, "limit": 20}, {"200 rows at 2 s, 429 above 20 (ideal 20 s)": {"rows": 200}}),
    "tight": ({"latency": 0.2, "limit": 20}, {"500 rows at 200 ms, 429 above 20 (ideal 5 s)": {}}),
    "faults": ({"latency": 0.2, "fault": flaky}, {"5% cut off, 5% HTTP 500": {}}),
    "resume": ({"latency": 0.2}, {"killed halfway": {"kill_at": 250}, "again": {}, "one row edited": {"edit": True}}),
    "votes": ({}, {"five votes": {"votes": 5}}),
    "scale": ({}, {"100,000 rows": {"rows": 100_000}, "100,000 rows, cached": {"rows": 100_000}}),
}
EVALKIT_ONLY = ("votes", "scale")


def launch(python, job, server, folder):
    server.reset()
    report = Path(folder, "report.json")
    report.unlink(missing_ok=True)
    env = {"PATH": os.environ["PATH"], "HOME": folder, "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": KEY}
    env |= {"RAGAS_DO_NOT_TRACK": "true", "DO_NOT_TRACK": "1"}
    with Path(folder, "log.txt").open("w") as log:
        child = subprocess.Popen([python, DRIVER, json.dumps(job)], cwd=folder, env=env, stdout=log, stderr=log)
    figures = {}
    while child.poll() is None:
        if len(server.answered) >= job.get("kill_at", float("inf")):
            child.kill()
            child.wait()
        time.sleep(0.005)
    if report.exists():
        figures = json.loads(report.read_text())
    elif "kill_at" not in job:
        figures = {"crash": Path(folder, "log.txt").read_text()[-300:]}
    counts = {"requests": len(server.requests), "answered": len(server.answered), "peak": server.peak}
    return figures | counts | {"load": round(os.getloadavg()[0], 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--peers", type=Path, metavar="VENVS")
    arguments = parser.parse_args()
    pythons = {"evalkit": sys.executable}
    if arguments.peers:
        pythons |= {peer: arguments.peers.absolute() / peer / "bin" / "python" for peer in ("ragas", "phoenix")}
    for case in arguments.cases:
        settings, runs = CASES[case]
        for tool in ["evalkit"] if case in EVALKIT_ONLY else pythons:
            with AnyClient(**settings) as server, tempfile.TemporaryDirectory() as folder:
                server.retry_after = "1"
                for label, job in runs.items():
                    figures = launch(pythons[tool], {"tool": tool, "rows": 500, **job}, server, folder)
                    print(json.dumps({"tool": tool, "run": label, **figures}), flush=True)


if __name__ == "__main__":
    main()
