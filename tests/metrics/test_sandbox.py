"""The guards are tried only against listeners, files and processes that these tests make."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

import evalkit as ek
from evalkit import types

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The sandbox needs Linux.")

RUNS_ITS_ROW = """
import ctypes, fcntl, mmap, os, resource, signal, socket, subprocess, tempfile, threading, time
def evaluate(instance):
    exec(instance["response"], globals())
    return 1
"""


def sandboxed(source, **options):
    return types.Metric(name="own", remote_custom_function=textwrap.dedent(source), **options)


def errors(statements, **options):
    table = ek.evaluate({"response": list(statements)}, sandboxed(RUNS_ITS_ROW, **options)).table
    return table["own/error"].tolist()


def as_ordinary_user(statements):
    """The same errors, from a process that was never root."""
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    script = (
        "import json, os, sys, evalkit as ek; assert os.geteuid(); source, rows = json.load(sys.stdin)\n"
        "metric = ek.types.Metric(name='own', remote_custom_function=source)\n"
        "print(json.dumps(ek.evaluate({'response': rows}, metric, progress=False).table['own/error'].tolist()))"
    )
    paths = [str(Path(ek.__file__).parents[1]), *(path for path in sys.path if path.endswith("-packages"))]
    as_nobody = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/", "capture_output": True, "text": True}
    as_nobody["env"] = {"PYTHONPATH": os.pathsep.join(paths), "TEST_SECRET": "hunter2"}
    for python in filter(None, [sys.executable, shutil.which(version, path=os.defpath)]):
        try:
            subprocess.run([python, "-c", "import evalkit, pydantic_core"], check=True, **as_nobody)
        except (OSError, subprocess.CalledProcessError):
            continue
        done = subprocess.run([python, "-c", script], input=json.dumps([RUNS_ITS_ROW, list(statements)]), **as_nobody)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)
    return pytest.skip("No other user can run this Python.")


@pytest.mark.parametrize("user", ["this", "ordinary"])
def test_the_code_reaches_no_listener_file_process_or_secret(user, monkeypatch):
    if user == "ordinary" and os.geteuid():
        pytest.skip("This user is an ordinary one already.")
    monkeypatch.setenv("TEST_SECRET", "hunter2")
    owner = {"user": 65534} if user == "ordinary" else {}
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"TEST_SECRET": "hunter2"}, **owner) as bystander,
    ):
        private = Path(folder, "private.py")
        private.write_text("secret = 1")
        udp.bind(("127.0.0.1", 0))
        stream.bind(f"{folder}/stream")
        stream.listen()
        datagram.bind(f"{folder}/datagram")
        for path in (Path(folder), *Path(folder).iterdir()):  # So that only the guards stand in the way.
            path.chmod(0o777)
            if owner:
                os.chown(path, 65534, 65534)
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder)
        before, file = private.stat(), repr(str(private))
        attempts = [
            f"socket.socket().connect({tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect('{folder}/stream')",
            f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{folder}/datagram')",
            f"open({file}).read()",
            f"open({file}, 'a')",
            f"os.open({file}, os.O_RDONLY | os.O_TRUNC)",
            f"os.truncate({file}, 0)",
            f"os.chmod({file}, 0)",
            f"os.utime({file}, (0, 0))",
            f"os.remove({file})",
            f"os.rename({file}, 'taken')",
            f"os.link({file}, 'linked')",
            f"os.listdir('{folder}')",
            f"open('{folder}/new', 'w')",
            f"open('/proc/{bystander.pid}/environ').read()",
            f"os.kill({bystander.pid}, signal.SIGTERM)",
            f"fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {bystander.pid})",
            f"resource.prlimit({bystander.pid}, resource.RLIMIT_NOFILE, (8, 8))",
            "os.kill(os.getppid(), signal.SIGKILL)",
            "os.fork()",
            f"subprocess.run(['touch', '{folder}/new'])",
            f"os.execv('/bin/touch', ['touch', '{folder}/new'])",
        ]
        others = {
            "os.environ['TEST_SECRET']": "KeyError",
            "import private": "ModuleNotFoundError",
            "resource.setrlimit(resource.RLIMIT_AS, (-1, -1))": "ValueError",
        }
        found = (as_ordinary_user if user == "ordinary" else errors)([*attempts, *others, "pass"])
        causes = {**dict.fromkeys(attempts, "PermissionError"), f"os.link({file}, 'linked')": "Error", **others}
        for (attempt, cause), error in zip(causes.items(), found, strict=False):
            assert cause in (error or "") and folder not in error, (attempt, error)
        assert found[-1] is None
        for listener in (tcp, udp, stream, datagram):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept() if listener.type == socket.SOCK_STREAM else listener.recv(1)
        assert private.stat() == before and not Path(folder, "new").exists()
        assert bystander.poll() is None


def test_a_runaway_row_fails_with_its_cause_and_the_run_goes_on():
    cases = {
        "bytearray(2 << 30)": "out of memory",
        "mmap.mmap(-1, 2 << 30)": "out of memory",
        "ctypes.string_at(0)": "crashed (Segmentation fault)",
        "os.abort()": "crashed (Aborted)",
        "os._exit(3)": "exited with status 3",
        "while True: print('x' * 999)": "printed more than 1 MB",
        "while True: os.write(3, b'x' * 999)": "returned more than 1 MB",
        "os.write(3, b'{}\\n{}\\n')": "before it gave a score",
        "open('big', 'wb').write(bytes(40 << 20))": "32 MB a file",
        "for n in range(10**6): open(str(n), 'wb').truncate(30 << 20)": "wrote more than 256 MB",
        "os.mkdir('hidden', 0o300); open('hidden/x', 'w'); time.sleep(30)": "cannot be checked",
        "threading.stack_size(65536)\nfor _ in range(200): threading.Thread(target=time.sleep, args=[30]).start()\n"
        "time.sleep(30)": "more than 128 threads",
        "def f(): f()\nf()": "RecursionError",
        "\n1 / 0": "ZeroDivisionError: division by zero (line 4)",
    }
    found = errors(statement for case in cases for statement in (case, "assert not os.listdir()"))
    for cause, error in zip(cases.values(), found[::2], strict=True):
        assert cause in (error or ""), (cause, error)
    assert found[1::2] == [None] * len(cases)


def test_the_clock_stops_busy_and_sleeping_code():
    stubborn = "signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(99)"
    assert errors(["while True: pass", stubborn], timeout=0.2) == ["The code timed out after 0.2 s."] * 2
    with pytest.raises(ek.InputError, match="less than or equal to 60"):
        sandboxed(RUNS_ITS_ROW, timeout=61)


def test_rows_share_no_state_and_ordinary_python_works():
    source = """
        import asyncio, json, tempfile
        from dataclasses import dataclass
        @dataclass
        class Count:
            rows: int
        async def evaluate(instance):
            json.count = Count(getattr(json, "count", Count(0)).rows + 1)
            print("noise")
            with tempfile.TemporaryDirectory() as folder, open(f"{folder}/note", "w") as note:
                await asyncio.to_thread(note.write, "한국어")
            return json.count.rows
    """
    assert ek.evaluate({"response": ["a"] * 9}, sandboxed(source)).table["own/score"].tolist() == [1] * 9


def test_the_instance_has_the_fields_that_vertex_lists():
    row = {"prompt": "2+2?", "response": "넷", "reference": 4, "topic": "sums", "rubric_groups": {"g": ["Is right."]}}
    row["tool_calls"] = [{"name": "add", "arguments": {"a": 2}}]
    metric = sandboxed("import json\ndef evaluate(i): return {'score': True, 'explanation': json.dumps(i)}")
    assert json.loads(ek.evaluate([row], metric).table["own/explanation"][0]) == row | {
        "reference": "4",
        "other_data": {"topic": "sums"},
        "agent_eval_data": {"tool_calls": row["tool_calls"]},
    }


def test_scientific_packages_work():
    source = """
        import numpy as np
        import pandas as pd
        def evaluate(instance):
            return np.linalg.norm(pd.Series(instance["response"].split()).str.len())
    """
    assert ek.evaluate([{"response": "abc abcd"}], sandboxed(source)).metrics["own/mean"] == 5


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def evaluate(instance:", "Line 1 is not valid Python"),
        ("def score(instance): return 1", "must define a function evaluate"),
        ("import no_such_package\ndef evaluate(i): return 1", r"No module named 'no_such_package'.*\[sandbox\]"),
    ],
)
def test_source_that_can_score_no_row_is_refused_before_any_call(source, message, server):
    with pytest.raises(ek.InputError, match=message):
        ek.evaluate([{"response": "a"}], ["fluency", sandboxed(source)])
    assert not server.requests


def test_source_text_as_a_custom_function_is_sandboxed_too():
    assert types.Metric(name="own", custom_function=RUNS_ITS_ROW) == sandboxed(RUNS_ITS_ROW)


def test_a_kernel_without_landlock_is_refused(tmp_path, monkeypatch):
    # A launcher that makes the kernel answer as one without Landlock does, then starts Python.
    launcher = tmp_path / "python"
    launcher.write_text(f"""#!{sys.executable}
import errno, os, sys
sys.path.insert(0, {str(Path(ek.__file__).parent / "metrics" / "sandbox")!r})
import guards as g
g._prctl("", g._PR_SET_NO_NEW_PRIVS, 1)
absent = g._when(g._CREATE_RULESET, [g._step(g._RETURN, g._ERROR | errno.ENOSYS)])
g._install([g._step(g._LOAD, 0), *absent, g._step(g._RETURN, g._ALLOW)])
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
""")
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    with pytest.raises(ek.InputError, match=r"no sandbox here.*Landlock.*No code ran"):
        ek.evaluate([{"response": "a"}], sandboxed(f"def evaluate(i): open({str(tmp_path / 'ran')!r}, 'w')"))
    assert not (tmp_path / "ran").exists()
