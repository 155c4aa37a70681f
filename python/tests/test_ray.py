"""heddle.tune.ray on a local cluster, which speaks only on loopback."""

import os
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

import heddle
from heddle.tune import Key, Search

SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, on any system this binds to loopback, and stops Ray from finding its own
    # address by a connection to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}


@pytest.fixture(scope="module")
def tune_ray():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for name, value in SETTINGS.items():
            patch.setenv(name, value)
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        ray = pytest.importorskip("ray", reason="Python's tests of Ray: it is not installed")
        from ray._private import accelerators, node, ray_constants

        from heddle.tune import ray as tune_ray

        assert not ray_constants.ENABLE_RAY_CLUSTER
        # Even with no dashboard and no statistics, this process would ask clouds' metadata servers.
        patch.setattr(node.Node, "start_api_server", lambda *_, **__: None)
        # With a count for each, Ray looks for none. Its two GPUs are only names.
        absent = {name: 0 for name in accelerators.get_all_accelerator_resource_names()}
        del absent["GPU"]
        ray.init(
            address="local",
            _node_ip_address="127.0.0.1",
            num_cpus=1,
            num_gpus=2,
            resources=absent,
            include_dashboard=False,
            log_to_driver=False,
            object_store_memory=80 << 20,
            _temp_dir=folder,
        )
        try:
            assert [it["NodeManagerAddress"] for it in ray.nodes()] == ["127.0.0.1"]
            yield tune_ray
        finally:
            ray.shutdown()


def test_a_lost_worker_loses_no_trial(tune_ray, tmp_path):
    log = str(tmp_path / "log")

    def objective(config):
        with open(log, "a") as file:
            print(config["x"], os.environ["CUDA_VISIBLE_DEVICES"], os.getpid(), file=file)
        # No trial ends until both GPUs have had one.
        while len({line.split()[1] for line in Path(log).read_text().splitlines()}) < 2:
            time.sleep(0.01)
        if config["x"] == 7 and not os.path.exists(log + ".killed"):
            Path(log + ".killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if config["x"] == 9:
            raise ArithmeticError("nine")
        return abs(config["x"] - 7)

    options = {"key": Key("spread"), "database": tmp_path / "db", "strategy": "exhaustive"}
    best = tune_ray.run(Search({"x": range(16)}, **options), objective, timeout=120)
    assert best.config == {"x": 7}

    runs = [line.split() for line in Path(log).read_text().splitlines()]
    assert Counter(int(x) for x, _, _ in runs) == Counter([*range(16), 7])
    assert {gpu for _, gpu, _ in runs} == {"0", "1"}
    assert len({(gpu, pid) for _, gpu, pid in runs}) == len({pid for _, _, pid in runs})
    stored = {it.config["x"]: it.outcome for it in Search({"x": range(16)}, **options).trials}
    assert stored.pop(9).message == "ArithmeticError: nine"
    assert {x: it.seconds for x, it in stored.items()} == {
        x: abs(x - 7) for x in range(16) if x != 9
    }


def test_a_trial_that_kills_or_hangs_is_a_failure(tune_ray):
    def objective(config):
        if config["x"] == "kills":
            os.kill(os.getpid(), signal.SIGKILL)
        return 1 if config["x"] == "works" else time.sleep(600)

    search = Search({"x": ["hangs", "kills", "works"]}, strategy="exhaustive")
    assert tune_ray.run(search, objective, timeout=4, retries=1).config == {"x": "works"}
    outcomes = {it.config["x"]: it.outcome for it in search.trials}
    assert outcomes["hangs"].kind == "timeout"
    assert outcomes["kills"].message.startswith("2 workers died on it")


def test_a_cluster_that_cannot_serve_is_an_error(tune_ray):
    with pytest.raises(heddle.Error, match="no GPU for a worker"):
        tune_ray.run(Search({"x": [1]}), len, gpus_per_worker=3)
    with pytest.raises(heddle.Error, match="no worker has been ready"):
        tune_ray.run(Search({"x": [1]}), len, gpus_per_worker=3, workers=1, start_timeout=0.5)
