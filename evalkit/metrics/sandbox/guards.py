"""What confines the sandbox: resource limits, Landlock for files, and seccomp for everything else.

It runs in the sandbox's own interpreter, so it imports only the standard library. No guard can be lifted again.
"""

import ctypes
import errno
import os
import resource
import signal
import socket
import struct
import termios
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

MEMORY = 1536 << 20
FILE_SIZE = 32 << 20
_OPEN_FILES = 64

_ARCHITECTURES = {"x86_64": (0xC000003E, 1), "aarch64": (0xC00000B7, 2)}
"""Each one's audit code, and its column in syscalls.txt."""

_LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 22, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = 1 << 1, 1 << 2, 1 << 3, 1 << 4, 1 << 5
_MAKE_DIR, _MAKE_REG, _REFER, _TRUNCATE = 1 << 7, 1 << 8, 1 << 13, 1 << 14

_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALLOW, _ERROR, _KILL = 0x7FFF0000, 0x00050000, 0x80000000
_DENY = _ERROR | errno.EPERM
_ALL, _CLONE_THREAD = 0xFFFFFFFF, 0x10000

Rule = tuple[int, int, Iterable[int]]
"""A call is allowed when this argument, under this mask, has one of these values."""


class Unavailable(Exception):
    """A guard cannot be had on this machine."""


def confine_server(readable: Iterable[str], scratch: str) -> "RowGuard":
    """Confine this process, which may still fork. Returns what each forked child must then apply to itself."""
    machine = os.uname().machine
    if machine not in _ARCHITECTURES or struct.calcsize("P") != 8:
        raise Unavailable(f"its system call filter is not written for {machine}")
    architecture, column = _ARCHITECTURES[machine]
    lines = (line.split() for line in Path(__file__).with_name("syscalls.txt").read_text("ascii").splitlines())
    numbers = {line[0]: int(line[column]) for line in lines if len(line) == 3 and line[column].isdigit()}
    limits = {"AS": MEMORY, "FSIZE": FILE_SIZE, "NOFILE": _OPEN_FILES, "CORE": 0}
    for name, limit in limits.items():
        which = getattr(resource, f"RLIMIT_{name}")
        hard = resource.getrlimit(which)[1]
        resource.setrlimit(which, (limit if hard == resource.RLIM_INFINITY else min(limit, hard),) * 2)
    # Root could raise its own limits, and read past file permissions.
    _checked("dropping capabilities", _LIBC.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)))
    _prctl("no_new_privs", _PR_SET_NO_NEW_PRIVS, 1)
    _restrict_files(readable, scratch)
    _install(_allow_list(architecture, numbers))
    _self_test()
    return RowGuard(numbers)


class RowGuard:
    """The further limits on the process that runs one row: it starts no process and signals only itself."""

    def __init__(self, numbers: Mapping[str, int]) -> None:
        self._numbers = numbers

    def apply(self) -> None:
        _prctl("dying with the server", _PR_SET_PDEATHSIG, signal.SIGKILL)
        itself: Rule = (0, _ALL, [os.getpid()])
        rules = {"clone": (0, _CLONE_THREAD, [_CLONE_THREAD]), "kill": itself, "tgkill": itself, "prctl": (0, 0, [])}
        checks = (step for name, rule in rules.items() for step in _when(self._numbers[name], _only(*rule)))
        _install([_step(_LOAD, 0), *checks, _step(_RETURN, _ALLOW)])


def _restrict_files(readable: Iterable[str], scratch: str) -> None:
    abi = _syscall("Landlock (Linux 5.13 or later)", _CREATE_RULESET, None, 0, 1)
    known = (1 << {1: 13, 2: 14}.get(abi, 15)) - 1
    ruleset = _syscall("Landlock", _CREATE_RULESET, struct.pack("Q", known), 8, 0)
    read, write = _READ_FILE | _READ_DIR, _WRITE_FILE | _TRUNCATE
    rights = dict.fromkeys(readable, read) | {
        os.devnull: read | write,
        scratch: read | write | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_REG | _REFER,
    }
    for path, allowed in rights.items():
        with suppress(OSError):  # Not every system has every folder.
            target = os.open(path, os.O_PATH)
            allowed &= known if Path(path).is_dir() else known & ~_READ_DIR
            _syscall("Landlock", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, target), 0)
            os.close(target)
    _syscall("Landlock", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow_list(architecture: int, numbers: Mapping[str, int]) -> list[bytes]:
    # Before Linux 6.2, Landlock misses a truncation that comes with opening a file for reading.
    openings = (os.O_TRUNC | os.O_ACCMODE, [0, 1, 2, os.O_TRUNC | os.O_WRONLY, os.O_TRUNC | os.O_RDWR])
    rules: dict[str, Rule] = {
        "open": (1, *openings),
        "openat": (2, *openings),
        "socketpair": (1, 0xF, [socket.SOCK_STREAM]),  # A datagram socket could be pointed at any socket file.
        "prlimit64": (0, _ALL, [0]),
        # Duplicating, flags and locks. Not F_SETOWN, which aims signals at other processes.
        "fcntl": (1, _ALL, [*range(8), 1030]),
        "ioctl": (1, _ALL, [termios.TCGETS, termios.FIONREAD, termios.FIONBIO, termios.FIONCLEX, termios.FIOCLEX]),
    }
    program = [_step(_LOAD, 4), _step(_IF_EQUAL, architecture, 1), _step(_RETURN, _KILL), _step(_LOAD, 0)]
    for name, number in numbers.items():
        # A filter cannot see clone3's flags. Told that there is no such call, libc uses clone.
        outright = [_step(_RETURN, _ERROR | errno.ENOSYS if name == "clone3" else _ALLOW)]
        program += _when(number, _only(*rules[name]) if name in rules else outright)
    return [*program, _step(_RETURN, _DENY)]


def _when(number: int, steps: Sequence[bytes]) -> list[bytes]:
    return [_step(_IF_EQUAL, number, 0, len(steps)), *steps]


def _only(argument: int, mask: int, values: Iterable[int]) -> list[bytes]:
    allowed = (step for value in values for step in _when(value, [_step(_RETURN, _ALLOW)]))
    return [_step(_LOAD, 16 + 8 * argument), _step(_AND, mask), *allowed, _step(_RETURN, _DENY)]


def _step(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, operand)


def _install(program: Sequence[bytes]) -> None:
    steps = ctypes.create_string_buffer(b"".join(program))
    _prctl("seccomp", _PR_SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(steps)))


def _self_test() -> None:
    """Some emulated kernels accept a guard and then do not enforce it."""
    attempts: dict[str, Callable[[], None]] = {
        "seccomp": lambda: socket.socket().close(),
        "Landlock": lambda: os.close(os.open("/", os.O_RDONLY)),
        "the memory limit": lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * MEMORY, 2 * MEMORY)),
    }
    for guard, attempt in attempts.items():
        with suppress(PermissionError, ValueError):
            attempt()
            raise Unavailable(f"{guard} is not enforced")


def _syscall(purpose: str, *arguments: int | bytes | None) -> int:
    return _checked(purpose, _LIBC.syscall(*map(_word, arguments)))


def _prctl(purpose: str, option: int, first: int, second: bytes | None = None) -> None:
    _checked(purpose, _LIBC.prctl(option, *map(_word, (first, second, 0, 0))))


def _word(argument: int | bytes | None) -> object:
    return ctypes.c_long(argument) if isinstance(argument, int) else argument


def _checked(purpose: str, returned: int) -> int:
    if returned < 0:
        raise Unavailable(f"the kernel refused {purpose}: {os.strerror(ctypes.get_errno())}")
    return returned
