"""`hyperagents serve` as a process of its own, and a client for it."""

import contextlib

import httpx2

from tests.support.repository import wait_until


@contextlib.contextmanager
def serving(repo, port=0, token=None):
    """`token` is the one in the environment, if there is one."""
    child = repo.spawn("serve", "--port", str(port))
    link = child.stdout.readline().split()[-1]
    address, printed = link.split("/login?token=")
    link, token = link.replace(printed, token or printed), token or printed
    try:
        with httpx2.Client(
            base_url=address, headers={"authorization": f"Bearer {token}"}, trust_env=False, timeout=120
        ) as client:
            client.link, client.process, client.token = link, child, token
            yield client
    finally:
        child.kill()
        child.communicate()


def ended(client, run_id):
    wait_until(lambda: client.get(f"/api/runs/{run_id}").json()["status"] not in ("queued", "running"))
    return client.get(f"/api/runs/{run_id}").json()
