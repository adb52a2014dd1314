import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (a limit reaches only the libraries that are loaded)
from threadpoolctl import threadpool_limits

import cotaxa

CALLS = {
    "LatentCopula": lambda counts: cotaxa.LatentCopula.fit(counts, rng=0).to_json(),
    "power": lambda counts: cotaxa.power(counts, [10], 0.25, rng=0).to_csv(),
    "network": lambda counts: cotaxa.network(
        counts, group=np.arange(400) % 2, rng=0, splits=1
    ).differences.to_csv(),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_seed_gives_the_same_bits_on_any_number_of_cores(name):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(1.5 * rng.normal(size=(400, 150)) + rng.normal(2, 1, 150)))
    found = set()
    for threads in (1, 2):
        with threadpool_limits(threads):
            found.add(CALLS[name](counts))
    assert len(found) == 1


def test_a_command_starts_no_threads_of_linear_algebra(tmp_path):
    cotaxa.Dirichlet([1.0, 2.0], ["a", "b"]).save(model := tmp_path / "model.json")
    code = (
        "from cotaxa.cli.main import main; assert main() == 0\n"
        "from threadpoolctl import threadpool_info\n"
        "assert {pool['num_threads'] for pool in threadpool_info()} <= {1}"
    )
    command = [sys.executable, "-c", code, "probability", model, "--above", "a=0.5"]
    subprocess.run(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}, check=True)
