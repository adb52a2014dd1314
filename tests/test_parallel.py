import os
import signal
import subprocess
import sys
from concurrent.futures import BrokenExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from cotaxa.errors import CotaxaError
from cotaxa.parallel import Shard, gather, run_shard, run_tasks


def test_closures_give_the_same_bits_in_any_number_of_processes_and_jobs():
    data = np.random.default_rng(0).normal(size=(500, 300))
    tasks = [
        lambda k=k: (data.T @ np.random.default_rng(k).normal(size=data.shape)).tobytes()
        for k in range(5)
    ]
    shards = [run_shard(tasks, "", shard=Shard(n, 2), threads=2) for n in range(2)]
    assert gather(shards) == run_tasks(tasks, "", threads=2) == run_tasks(tasks, "")


def test_workers_are_processes_with_one_thread_of_linear_algebra():
    def look():
        np.ones((2, 2)) @ np.ones(2)
        return os.getpid(), {pool["num_threads"] for pool in threadpool_info()}

    for process, threads in run_tasks([look] * 2, "", threads=2):
        assert process != os.getpid()
        assert threads <= {1}


def test_refusal_reaches_the_caller():
    def refuse():
        raise CotaxaError("No reads.")

    with pytest.raises(CotaxaError, match="No reads"):
        run_tasks([refuse] * 2, "", threads=2)


def test_killed_worker_is_an_error_and_no_hang():
    with pytest.raises(BrokenExecutor):
        run_tasks([lambda: os.kill(os.getpid(), signal.SIGKILL)] * 2, "", threads=2)


def test_workers_die_with_a_killed_parent():
    code = (
        "import os, time; from cotaxa import parallel\n"
        "parallel.run_tasks([lambda: (os.write(1, b'.'), time.sleep(90))] * 2, '', threads=2)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(2) == b".."
        parent.kill()
        # The pipe closes only when the last worker has ended.
        parent.communicate(timeout=30)


def test_no_tasks_give_no_results():
    assert run_tasks([], "", threads=2) == []
