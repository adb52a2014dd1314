"""One process that imports the library for all of a run's jobs on this machine.

Importing NumPy, pandas, SciPy, numba and matplotlib costs more than most stages of a small table.
So a job hands its call to this server, which imports what is still missing and forks. Each call has
a fresh process, which ends with its job. Without a server, as on a cluster, the job makes the call
itself. The standard library's fork server takes calls only from the process that started it.
"""

import gc
import os
import pickle
import select
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

from cotaxa.errors import CotaxaError

ADDRESS_VARIABLE = "COTAXA_FORK_SERVER"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
"""By default glibc hands freed arrays back to the system, and pays to get the next ones."""

_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main()"


@contextmanager
def serving() -> Iterator[None]:
    """A server for this process and those that it starts, unless they have one or cannot."""
    with ExitStack() as stack:
        if sys.platform == "linux" and ADDRESS_VARIABLE not in os.environ:
            with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
                # Only its owner can enter this folder, and so reach the socket.
                address = stack.enter_context(TemporaryDirectory(prefix="cotaxa-")) + "/socket"
                listener.bind(address)
                listener.listen()
                stack.enter_context(
                    subprocess.Popen(
                        [sys.executable, "-P", "-c", _START, str(listener.fileno()), *sys.path],
                        stdin=subprocess.PIPE,  # closes when this process ends, however it does
                        pass_fds=[listener.fileno()],
                        env=KEEP_MEMORY | os.environ | ONE_THREAD,
                    )
                )
                os.environ[ADDRESS_VARIABLE] = address
                stack.callback(os.environ.pop, ADDRESS_VARIABLE, None)
        yield


def call(function: str, *arguments: object, imports: Sequence[str] = ()) -> None:
    """Call `function`, given as "module:name". `imports` are other modules that it will load."""
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(os.environ.get(ADDRESS_VARIABLE, os.devnull)):
            resolve_name(function)(*arguments)
            return
        gc.freeze()  # the job now only waits, and need not search its modules for garbage at exit
        try:
            modules = [function.partition(":")[0], *imports]
            work = pickle.dumps(
                (function, arguments, os.path.realpath(os.curdir), dict(os.environ))
            )
            connection.sendall(pickle.dumps((modules, work)))
            connection.recv(1)  # from the forked process
            socket.send_fds(connection, [b"."], [1, 2])
            with connection.makefile("rb") as stream:
                error = pickle.load(stream)
        except (EOFError, ConnectionError):
            error = SystemExit("cotaxa: A job was killed, most likely for lack of memory.")
    if error is not None:
        raise error


def _serve(listener: socket.socket) -> None:
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection, suppress(EOFError, ConnectionError):
            with connection.makefile("rb") as stream:
                modules, work = pickle.load(stream)
            _load(modules)
            if os.fork() == 0:
                try:
                    listener.close()
                    _answer(connection, work)
                finally:
                    os._exit(0)


def _load(modules: Sequence[str]) -> None:
    gc.disable()  # a collection finds nothing among modules, and makes a fork copy their pages
    with suppress(Exception):  # the call will meet the same fault, and report it
        for name in modules:
            import_module(name)
    gc.freeze()
    gc.enable()


def _answer(connection: socket.socket, work: bytes) -> None:
    """Make the call in the job's folder, environment and output, and send back how it ended."""
    connection.sendall(b".")
    for ours, theirs in enumerate(socket.recv_fds(connection, 1, 2)[1], start=1):
        os.dup2(theirs, ours)
    threading.Thread(target=_exit_with, args=(connection,), daemon=True).start()
    outcome: Any = None
    try:
        function, arguments, folder, environment = pickle.loads(work)
        os.chdir(folder)
        os.environ.update(environment | ONE_THREAD)
        resolve_name(function)(*arguments)
    except (SystemExit, CotaxaError, OSError, MemoryError) as error:
        outcome = error
    except Exception:
        traceback.print_exc()
        outcome = SystemExit(1)
    sys.stdout.flush()
    connection.sendall(pickle.dumps(outcome))


def _exit_with(connection: socket.socket) -> None:
    with suppress(ConnectionError):
        connection.recv(1)
    os._exit(1)


def main() -> None:
    with suppress(KeyboardInterrupt):
        _serve(socket.socket(fileno=int(sys.argv[1])))
    with suppress(ChildProcessError, KeyboardInterrupt):
        while True:
            os.wait()  # so that the calls' CPU time counts as the run's
    os._exit(0)
