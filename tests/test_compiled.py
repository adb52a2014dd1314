import os
import subprocess
import sys

KERNEL = """
from cotaxa.compiled import compiled

@compiled
def double(x):
    return 2 * x
"""


def call(folder, cache=""):
    """The kernel's answer, and how often it was found in the cache, in a new process."""
    if not (folder / "kernel.py").exists():
        (folder / "kernel.py").write_text(KERNEL)
    # Nothing can be made below a file, even by root, whom permissions would not stop.
    nowhere = str(folder / "kernel.py")
    env = os.environ | {"HOME": nowhere, "XDG_CACHE_HOME": nowhere, "NUMBA_CACHE_DIR": cache}
    code = "from kernel import double\nprint(double(21), len(double.stats.cache_hits))"
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=folder, env=env, text=True).split()


def test_read_only_install_and_home_only_cost_a_compilation(tmp_path):
    (tmp_path / "__pycache__").touch()
    assert call(tmp_path) == ["42", "0"]


def test_machine_code_is_kept(tmp_path):
    assert call(tmp_path) == ["42", "0"]
    assert call(tmp_path) == ["42", "1"]


def test_read_only_install_keeps_machine_code_in_numba_cache_dir(tmp_path):
    (tmp_path / "__pycache__").touch()
    assert call(tmp_path, str(tmp_path / "cache")) == ["42", "0"]
    assert call(tmp_path, str(tmp_path / "cache")) == ["42", "1"]
