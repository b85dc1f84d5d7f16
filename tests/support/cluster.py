"""A real Dask scheduler and real workers on loopback, each in an empty folder of its own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

SOURCE = Path(__file__).parents[2]


class Cluster:
    def __init__(self, folder, workers):
        self.folder, self.workers, self._count = Path(folder), [], workers

    def __enter__(self):
        file = self.folder / "scheduler.json"
        local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        self.scheduler = self._start("scheduler", "scheduler", *local, "--port", "0", "--scheduler-file", file)
        for n in range(self._count):
            own = ["--nthreads", "1", "--no-nanny", "--local-directory", self.folder / f"worker{n}"]
            self.workers.append(self._start("worker", f"worker{n}", *local, *own, "--scheduler-file", file))
        while not (file.exists() and file.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.1)
        self.address = json.loads(file.read_text())["address"]
        with self.client() as client:
            client.wait_for_workers(self._count, timeout=120)
        return self

    def __exit__(self, *error):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def client(self):
        from distributed import Client

        return Client(self.address, set_as_default=False)

    def _start(self, program, name, *arguments):
        (self.folder / name).mkdir(parents=True)
        with (self.folder / f"{name}.log").open("w") as log:
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *map(str, arguments)]
            environment = os.environ | {"PYTHONPATH": str(SOURCE), "WORKER": name}
            return subprocess.Popen(command, cwd=self.folder / name, env=environment, stdout=log, stderr=log)
