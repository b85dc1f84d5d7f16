import pytest

from hyperagents.engine.cluster import driver
from hyperagents.engine.cluster.packing import files_in, pack, unpack
from tests.support.cluster import Cluster
from tests.support.repository import PYTHON, is_running


def test_a_run_uses_every_worker_survives_losing_one_and_pauses_on_losing_all(repo, tmp_path):
    places, once, doom = (tmp_path / name for name in ("places", "once", "doom"))
    script = f"""
    assert open("data/tracked.txt").read() == "as on disk" and not os.path.exists(".env")
    assert {str(repo.root)!r} not in str([os.getcwd(), sys.argv])
    open({str(places)!r}, "a").write(os.environ["WORKER"] + " ")
    if os.path.exists({str(doom)!r}) or ("Handle" in prompt and not os.path.exists({str(once)!r})):
        open({str(once)!r}, "x" if not os.path.exists({str(doom)!r}) else "w").write(str(os.getpid()))
        os.kill(os.getppid(), 9)
        time.sleep(0 if os.path.exists({str(doom)!r}) else 300)
    """
    repo.write("data/tracked.txt", "as committed")
    repo.write(".gitignore", ".env\n")
    repo.write(".env", "secret")
    repo.add_domain("support", before=script, batch_size=10, max_task_cost_usd=0.01)
    repo.commit()
    repo.write("data/tracked.txt", "as on disk")
    with Cluster(tmp_path / "cluster", 3) as cluster:
        result = repo.evolve("--cluster", cluster.address, "--generations", 1)
        assert (result["verdict"], len(set(places.read_text().split()))) == ("promoted", 3)
        lost = [event for event in repo.events(result["run_id"], "failed") if "was lost" in event["failure"]["message"]]
        runs = sum(len(call["tasks"]) for call in repo.log("calls"))
        assert len(lost) == 1 and result["spent"]["usd"] == pytest.approx(runs / 100)
        assert list(repo.root.glob("runs/*/evaluations/*/predictions.csv")) and not is_running(int(once.read_text()))
        with cluster.client() as client:
            assert not client.list_datasets()
        doom.touch()
        paused = repo.evolve("--cluster", cluster.address, "--generations", 1, "--no-cache", "--patience", 1, code=3)
        assert "no workers" in paused["reasons"][0]
        assert "has no workers" in repo.run("evolve", "--cluster", cluster.address, code=2).stderr


def test_a_finished_trial_is_not_run_again_unpaid(repo, tmp_path, monkeypatch):
    """Dask sends a finished task again if the worker that held its result is lost."""
    call, sent, again = driver.Cluster._call, [], []

    def resend_the_last(self, order):
        again.extend(call(self, last) for last in sent[-1:])
        sent.append(order)
        return call(self, order)

    monkeypatch.setattr(driver.Cluster, "_call", resend_the_last)
    repo.add_domain("support", batch_size=10)
    with Cluster(tmp_path / "cluster", 1) as cluster:
        result = repo.json("evaluate", "--cluster", cluster.address, "--workers", 1)
    assert result["spent"]["task_runs"] == sum(len(own["tasks"]) for own in repo.log("calls"))
    assert set(again) == {None}


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"gateway": True, "model": "m", "base_url": "http://127.0.0.1:1"}, '"gateway"'),
        ({"carry": [".venv"]}, '"carry"'),
    ],
)
def test_a_domain_that_cannot_travel_is_refused_before_anything_is_sent(repo, fields, why):
    repo.add_domain("support", **fields)
    assert (
        f"cannot run on a cluster: {'its' if 'gateway' in fields else 'what'} {why}"
        in repo.run("evolve", "--cluster", "tcp://127.0.0.1:1", code=2).stderr
    )


def test_files_arrive_with_their_bytes_run_bits_and_links(bare, tmp_path):
    bare.write("bin/日本 語", PYTHON).chmod(0o755)
    (tmp_path / "outside").write_text("followed")
    (bare.root / "bin/near").symlink_to("日本 語")
    (bare.root / "bin/far").symlink_to(tmp_path / "outside")
    (there := tmp_path / "there").mkdir()
    unpack(pack(bare.root / "bin", files_in(bare.root / "bin")), there)
    assert (there / "near").is_symlink() and (there / "near").stat().st_mode & 0o100
    assert (there / "near").read_text() == PYTHON and (there / "far").read_text() == "followed"
    assert not (there / "far").is_symlink()
