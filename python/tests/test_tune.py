"""heddle.tune in one process."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import heddle
from heddle.tune import Failure, Key, Measurement, Search, Trial

SPACE = {"tile": [8, 16, 32, 64, 128], "unroll": range(1, 17)}


def cost(config):
    return 100 + abs(config["tile"] - 32) + (config["unroll"] - 4) ** 2


def test_ask_and_tell_find_the_best_within_a_constraint():
    search = Search(SPACE, constraint=lambda it: it["unroll"] <= it["tile"], max_trials=30)
    while (config := search.ask()) is not None:
        search.tell(config, cost(config))
    assert search.best == Trial({"tile": 32, "unroll": 4}, Measurement(100))
    assert len(search.trials) == 30 and not search.has_given_up
    assert all(it.config["unroll"] <= it.config["tile"] for it in search.trials)


def test_values_keep_their_types():
    values = [1, 1.0, True, "1", np.int64(2), np.float32(0.5), np.True_]
    search = Search({"x": values}, strategy="exhaustive")
    search.run(lambda config: -1)
    assert [repr(it.config["x"]) for it in search.trials] == ["1", "1.0", "True", "'1'", "2", "0.5"]


def test_failures_limits_and_other_objectives(tmp_path):
    def objective(config):
        x = config["x"]
        outcomes = {0: Failure("invalid"), 1: Failure("wrong", "it's; --"), 2: float("nan")}
        return 1 / 0 if x == 3 else outcomes.get(x, Measurement(x, joules=-x, bytes=x))

    options = {"key": Key("f"), "database": tmp_path / "db", "limits": {"memory": 6}}
    search = Search({"x": range(9)}, objective="energy", first=[{"x": 8}], **options)
    assert search.run(objective) == Trial({"x": 6}, Measurement(6, -6, 6))
    assert search.trials[0].config == {"x": 8}
    assert [it.config["x"] for it in search.ranking] == [6, 5, 4]
    outcomes = {it.config["x"]: it.outcome for it in search.trials}
    assert outcomes[3] == Failure("run", "ZeroDivisionError: division by zero")
    assert (outcomes[1], outcomes[2].kind) == (Failure("wrong", "it's; --"), "run")
    assert Search({"x": range(9)}, **options).trials == search.trials


def test_a_search_resumes_and_guides_another(tmp_path, monkeypatch):
    monkeypatch.setenv("HEDDLE_TUNE_DB", str(tmp_path / "db"))
    key, tried = Key("blur", version="1", sizes=[1024]), []
    for budget in (10, 40):
        best = Search(SPACE, key=key, max_trials=budget).run(
            lambda it: tried.append(it) or cost(it)
        )
    assert len(tried) == len({tuple(it.values()) for it in tried}) == 40
    other = Search(SPACE, key=Key("blur", version="1", sizes=[2048]))
    assert (other.trials, other.ask()) == ([], best.config)


def test_the_command_reads_the_same_database(tmp_path):
    command = os.environ.get("HEDDLE_TEST_COMMAND")
    if command is None:
        pytest.skip("the `heddle` command is not given to Python's tests")
    search = Search(SPACE, key=Key("blur", sizes=[7]), database=tmp_path / "db", max_trials=12)
    best = search.run(cost)
    export = subprocess.check_output([command, "db", "export", "--db", tmp_path / "db"])
    (entry,) = json.loads(export)["entries"]
    assert (entry["key"]["kernel"], entry["key"]["sizes"], len(entry["trials"])) == (
        "blur",
        [7],
        12,
    )
    assert entry["ranking"][0] == {"config": best.config, "seconds": best.outcome.seconds}


def test_threads_share_a_search():
    search = Search(SPACE, constraint=lambda it: it["unroll"] % 2, strategy="random")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(search.run, [cost] * 4))
    assert len(search.trials) == 40 and search.best.outcome.seconds == 101


def test_mistakes(tmp_path):
    (damaged := tmp_path / "damaged").write_text("no database" * 100)
    search = Search({"x": [1, 2]}, constraint=lambda it: it["x"] < 2)
    for call, error, message in [
        (lambda: Search({"x": []}), ValueError, "`x` has no values"),
        (lambda: Search({"x": "abc"}), TypeError, "`x` needs a list"),
        (lambda: Search({"x": [None]}), TypeError, "`x` has None"),
        (lambda: Search(SPACE, strategy="luck"), ValueError, "`luck` is not one of"),
        (lambda: Search(SPACE, max_seconds=-1), ValueError, "`max_seconds`"),
        (lambda: Search(SPACE, database=damaged), ValueError, "needs a `key`"),
        (lambda: Search(SPACE, key=Key("k"), database=damaged), heddle.Error, "damaged"),
        (lambda: Search(SPACE, constraint=lambda it: it["typo"]).ask(), KeyError, "typo"),
        (lambda: search.tell({"x": 1.0}, 1), ValueError, "not in the space"),
        (lambda: search.tell({"x": 2}, 1), ValueError, "not in the space"),
        (lambda: search.run(lambda it: None), TypeError, "an outcome is a number"),
        (lambda: Failure("bad luck"), ValueError, "`kind`"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert damaged.read_text() == "no database" * 100
