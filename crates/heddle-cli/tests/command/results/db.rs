use std::time::{Duration, UNIX_EPOCH};

use heddle_tune::{Failure, FailureKind, Key, Measurement, Trial};
use serde_json::Value;

use super::{Store, searched, tile};

#[test]
fn list_and_show_say_what_is_stored() {
    let store = Store::new();
    store.run("db list", 0, &["own.db has no results"]);
    store.run("db list --db typo.db", 1, &["typo.db"]);
    assert_eq!([store.read("own.db"), store.read("typo.db")], [None, None]);

    let mut blur = searched(Key::new("blur").device("A100").sizes([64, 32]), 0);
    blur.updated = Some(UNIX_EPOCH + Duration::from_secs(1_709_210_096));
    blur.trials.push(Trial::new(tile(9), Failure::new(FailureKind::Timeout, "\x1b[2Jslow")));
    store.fill("own.db", &[blur, searched(Key::new("sum"), 0)]);
    store.run("db list", 0, &["blur", "64x32", "2 ms", "2024-02-29T12:34:56Z", "sum"]);
    let line: Value = store.run("db list --json --device A100", 0, &[]).parse().unwrap();
    assert_eq!(line["best_config"]["tile"], 8);
    let id = line["id"].as_str().unwrap();
    let shown = store.run(&format!("db show --key {id}"), 0, &["Ranking", "tile=8", "timeout"]);
    assert!(!shown.contains("sum") && !shown.contains('\x1b'), "{shown}");
    store.run("db show --kernel other", 1, &["no results that match"]);
    store.run("db export --format t4", 1, &["one key", "--key"]);
    store.run("db export -o own.db", 1, &["will not be replaced"]);
}

#[test]
fn merging_joins_shards_once_and_refuses_other_files() {
    let (store, mut faster) = (Store::new(), searched(Key::new("k"), 1));
    faster.trials = vec![Trial::new(tile(16), Measurement::new(1e-3))];
    faster.ranking = faster.trials.clone();
    store.fill("1.db", &[faster]);
    store.fill("2.db", &[searched(Key::new("k"), 0)]);
    store.write("3.db", "notes");
    store.run("db merge 1.db 3.db", 1, &["3.db", "left untouched"]);
    assert_eq!(store.read("own.db"), None);

    store.run("db merge 1.db 2.db", 0, &["Added 2 trials"]);
    let merged = store.entries("own.db");
    assert_eq!(merged[0].ranking[0].config, tile(16));
    store.run("db merge 2.db own.db 1.db", 0, &["Added 0 trials"]);
    assert_eq!(store.entries("own.db"), merged);
}

#[test]
fn clean_removes_only_what_has_been_replaced() {
    let store = Store::new();
    let key = |kernel, version, size| Key::new(kernel).version(version).sizes([size]);
    let stale = [(key("edited", "1", 8), 9), (key("edited", "1", 9), 9), (key("driven", "", 8), 9)];
    let mut kept = [
        (key("unfinished", "2", 8), 1),
        (key("undated", "1", 8), 9),
        (key("unfinished", "1", 8), 9),
        (key("undated", "2", 8), 1),
        (key("edited", "2", 8), 1),
        (key("edited", "1", 8).device("other"), 40),
        (key("driven", "", 8).driver("newer"), 1),
        (key("other-problem", "1", 8), 9),
        (key("other-problem", "2", 9), 1),
        (key("both-in-use", "1", 8), 9),
        (key("both-in-use", "2", 8), 5),
        (key("both-in-use", "1", 9), 1),
        (key("both-in-use", "2", 9), 2),
    ]
    .map(|(key, days)| searched(key, days));
    (kept[0].ranking, kept[1].updated) = (Vec::new(), None);
    // Version 1 is back in use, but has not finished a search.
    kept[11].ranking.clear();
    store.fill("own.db", &kept);
    let kept = store.entries("own.db");
    store.fill("own.db", &stale.map(|(key, days)| searched(key, days)));

    let before = store.read("own.db");
    store.run("db clean --dry-run", 0, &["replaced by", "Would remove 3 keys"]);
    store.run("db clean --all", 1, &["--all needs"]);
    assert!(store.read("own.db") == before);
    store.run("db clean --kernel driven", 0, &["Removed 1 key "]);
    store.run("db clean", 0, &["Removed 2 keys"]);
    assert_eq!(store.entries("own.db"), kept);

    store.run("db clean --older-than 30", 0, &["40 days old", "Removed 1 key "]);
    store.run("db clean --older-than 0 --kernel undated", 0, &["Removed 1 key "]);
    store.run("db clean --all --kernel undated", 0, &["Removed 1 key "]);
    assert_eq!(store.entries("own.db").len(), kept.len() - 3);
}
