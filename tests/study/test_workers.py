"""A run survives the death of its workers, stops them when it is cancelled, and rejects an unusable cluster."""

import logging
import multiprocessing
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from worker_tasks import die_if_worker_was_used, hang_unless_first, pretend_release, raise_input_error, square

from napari_gametes.core.errors import ClusterError, GametesError, InputError, WriteError
from napari_gametes.study.parallel import cluster as cluster_module
from napari_gametes.study.parallel import workers as workers_module
from napari_gametes.study.parallel.workers import Workers, start_workers


def fatal(number):
    return f"fatal {number}"


def test_without_a_pool_items_run_in_this_process():
    assert list(Workers().map_items(square, [], range(4), 2, fatal)) == [0, 1, 4, 9]


def test_the_number_of_jobs_bounds_the_calls_on_a_cluster(monkeypatch):
    pending = []
    counts = []

    def submit(function, *arguments):
        pending.append(arguments)
        counts.append(len(pending))
        return arguments

    def result(future):
        pending.remove(future)
        function, *arguments = future
        return function(*arguments)

    cluster = SimpleNamespace(submit=submit, result=result, threads=lambda: 50)
    monkeypatch.setattr(workers_module, "connect", lambda address: nullcontext(cluster))
    with start_workers(2, "a stand-in", 40) as workers:
        assert list(workers.map_items(square, [], range(40), 1, fatal)) == [number**2 for number in range(40)]
        assert list(workers.map(pow, [(2, power) for power in range(5)])) == [1, 2, 4, 8, 16]
    assert max(counts) == 2


def test_only_the_items_that_kill_a_worker_are_fatal():
    fatal_items = [5, 79]
    with start_workers(2, None, 80) as workers:
        results = list(workers.map_items(square, fatal_items, range(80), 4, fatal))
        assert results == [fatal(number) if number in fatal_items else number**2 for number in range(80)]
        with pytest.raises(InputError, match="not 0"):
            list(workers.map_items(raise_input_error, None, [0], 4, fatal))
        with pytest.raises(WriteError, match="resume"):
            list(workers.map(square, [(fatal_items, 5)]))


def test_an_item_that_a_fresh_worker_survives_is_not_fatal():
    with start_workers(2, None, 32) as workers:
        assert list(workers.map_items(die_if_worker_was_used, None, range(32), 2, fatal)) == list(range(32))


def test_a_script_without_the_main_guard_gets_a_hint(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "from napari_gametes.study.parallel.workers import start_workers\n"
        "with start_workers(2, None, 4) as workers:\n"
        "    print(list(workers.map_items(pow, 2, range(4), 1, lambda item: 'fatal')))\n"
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert run.returncode == 1
    assert not run.stdout
    assert "A script must start the run under" in run.stderr


def test_cancelling_ends_the_processes_in_the_middle_of_their_calls():
    others = set(multiprocessing.active_children())
    with pytest.raises(KeyboardInterrupt), start_workers(2, None, 40) as workers:
        for _ in workers.map_items(hang_unless_first, None, range(40), 1, fatal):
            raise KeyboardInterrupt
    assert set(multiprocessing.active_children()) <= others


def local_cluster(size):
    distributed = pytest.importorskip("distributed")
    return distributed.LocalCluster(
        n_workers=size,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=logging.CRITICAL,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0", "allowed_failures": 0},
    )


def test_a_cluster_survives_a_fatal_item_and_rejects_other_releases():
    with local_cluster(1) as cluster, cluster.get_client() as client:
        with start_workers(None, cluster.scheduler_address, 4) as workers:
            assert list(workers.map_items(square, [0], range(4), 1, fatal)) == ["fatal 0", 1, 4, 9]
            with pytest.raises(InputError, match="not 0"):
                list(workers.map_items(raise_input_error, None, [0], 1, fatal))

            client.run(pretend_release, "0.0.1")  # as if it had joined after the start
            with pytest.raises(GametesError, match=r"has napari-gametes 0\.0\.1"):
                list(workers.map_items(square, [], range(4), 1, fatal))

        client.run(exec, "import sys; sys.modules['napari_gametes'] = None", {})
        with pytest.raises(GametesError, match="does not have"), start_workers(None, cluster.scheduler_address, 4):
            pass


def test_a_lost_cluster_exits_as_a_failure_not_a_usage_error(gametes, monkeypatch, tmp_path):
    def gone(*_, **__):
        raise ClusterError("The cluster has gone away.")

    monkeypatch.setattr("napari_gametes.study.batch.run_batch", gone)
    assert gametes("sperm", "analyze", tmp_path, "--out", tmp_path / "results")[0] == 1


def test_a_cluster_that_has_no_workers_or_goes_away_says_how_to_resume(monkeypatch):
    monkeypatch.setattr(cluster_module, "_NO_WORKERS_SECONDS", 0)
    monkeypatch.setattr(cluster_module, "_POLL_SECONDS", 0.1)
    with local_cluster(0) as cluster, start_workers(None, cluster.scheduler_address, 4) as workers:
        with pytest.raises(ClusterError, match=r"no workers.*resume"):
            list(workers.map_items(square, [], range(4), 1, fatal))
        cluster.close()
        with pytest.raises(ClusterError, match=r"gone away.*resume"):
            list(workers.map_items(square, [], range(4), 1, fatal))
