"""The peer for mixtures: R's DirichletMultinomial, from Debian."""

import os
import shutil
import subprocess
import tempfile
from io import StringIO
from pathlib import Path

import pandas as pd

SCRIPT = r"""
suppressMessages(library(DirichletMultinomial))
given <- commandArgs(trailingOnly = TRUE)
counts <- as.matrix(read.delim(given[1], header = FALSE))
coefficient <- sum(lfactorial(rowSums(counts))) - sum(lfactorial(counts))
cat("k\tcpu_seconds\tloglik\tlaplace\tbic\taic\n")
for (k in seq_len(as.integer(given[2]))) {
    spent <- system.time(fit <- dmn(counts, k, seed = as.integer(given[3])))
    alpha <- fitted(fit)
    joint <- sapply(seq_len(k), function(g) {
        a <- alpha[, g]
        log(mixturewt(fit)$pi[g]) + colSums(lgamma(t(counts) + a) - lgamma(a)) +
            lgamma(sum(a)) - lgamma(sum(a) + rowSums(counts))
    })
    top <- apply(joint, 1, max)
    loglik <- coefficient + sum(top + log(rowSums(exp(joint - top))))
    row <- c(k, spent[1] + spent[2], loglik, laplace(fit), BIC(fit), AIC(fit))
    cat(paste(format(row, digits = 12, trim = TRUE), collapse = "\t"), "\n", sep = "")
}
"""


def install(library: str, debian: str) -> None:
    """Install Debian's package, unless R can already load the `library`."""
    load = ["Rscript", "-e", f"library({library})"]
    if shutil.which("Rscript") and not subprocess.run(load, capture_output=True).returncode:
        return
    if not shutil.which("apt-get"):
        raise SystemExit(f"Install R's {library} (on Debian: {debian}).")
    apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "-y", "--no-install-recommends", debian], check=True)


def r_fits(counts: pd.DataFrame, max_k: int = 7, seed: int = 1) -> pd.DataFrame:
    """One `dmn` fit for each k on one thread: `k`, `cpu_seconds`, `loglik` and R's criteria.

    The time is that of the fits alone, without R's start-up.
    """
    install("DirichletMultinomial", "r-bioc-dirichletmultinomial")
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        table, script = Path(folder, "counts.tsv"), Path(folder, "fit.R")
        counts.to_csv(table, sep="\t", header=False, index=False)
        script.write_text(SCRIPT)
        command = ["Rscript", str(script), str(table), str(max_k), str(seed)]
        printed = subprocess.check_output(command, env=one_thread, text=True)
    return pd.read_csv(StringIO(printed), sep="\t")


def r_cpu_seconds(counts: pd.DataFrame) -> float:
    """The CPU time of one R run for k = 1..7."""
    return float(r_fits(counts)["cpu_seconds"].sum())
