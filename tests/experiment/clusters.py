"""Dask clusters on 127.0.0.1, with no dashboard."""

import subprocess
import sys
from contextlib import contextmanager

LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}


@contextmanager
def cluster_here(workers):
    """With workers in this process, which start at once and are named 0, 1 and so on."""
    from distributed import Scheduler, SpecCluster, Worker

    scheduler = {"cls": Scheduler, "options": LOOPBACK | {"port": 0}}
    worker = {"cls": Worker, "options": LOOPBACK | {"nthreads": 1, "memory_limit": 0}}
    with SpecCluster(scheduler=scheduler, worker=worker) as cluster:
        if workers:
            cluster.scale(workers)
            cluster.wait_for_workers(workers)
        yield cluster


@contextmanager
def worker_processes(count, folder):
    """Yields the scheduler's address. Nothing restarts a worker that dies."""
    with cluster_here(0) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
        command += ["--nthreads=1", "--no-nanny"]
        workers = [subprocess.Popen(command, cwd=folder) for _ in range(count)]
        try:
            cluster.wait_for_workers(count, timeout=120)
            yield cluster.scheduler_address
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
