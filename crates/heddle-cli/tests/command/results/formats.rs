use heddle_tune::{
    Config, Entry, Failure, FailureKind, Key, Measurement, Outcome, Trial, Value, Work,
};

use super::{Store, searched, tile};

const CACHE: &str = r#"{"device_name": "A100", "kernel_name": "add", "problem_size": 100,
"tune_params_keys": ["tile"], "cache": {
"1": {"tile": 1, "time": 2.0, "times": [2.0], "nvml_energy": 0.5},
"2": {"tile": 2, "time": "CompilationFailedConfig"},
"3": {"tile": 3, "__error__": "InvalidConfig"},
"#;

const T4: &str = r#"{"schema_version": "1.0.0", "results": [
{"configuration": {"tile": 1}, "times": {"compilation": 9}, "invalidity": "correct",
 "correctness": 1, "measurements": [{"name": "time", "value": 2.0, "unit": ""}]},
{"configuration": {"tile": 2}, "times": {}, "invalidity": "compile", "correctness": 0},
{"configuration": {"tile": 3}, "times": {"runtimes": [1, 3]}, "invalidity": "correct"}
], "metadata": {"timeunit": "miliseconds"}}"#;

const JSON: &str = r#"{"format": "heddle-tuning", "version": 1, "entries": [{
"key": {"kernel": "k", "version": "v", "device": "d", "driver": "r", "variant": "", "sizes": [2]},
"updated_ms": 1000, "work": {"operations": 1, "bytes": 2, "peak_operations": 3, "peak_bytes": 4},
"ranking": [{"config": {"tile": 1}, "seconds": 0.002}],
"trials": [{"config": {"tile": 1}, "seconds": 0.002, "joules": 0.5, "bytes": 7},
{"config": {"tile": 2}, "failure": "compile", "message": "no"}]}]}"#;

fn awkward() -> Entry {
    let texts = ["=1+1", "@A1", "-2+3", "\t=1", "", "'", "128", "1e3", "TRUE", "inf", "a,\"b\r\nµ"];
    let floats = [1.0, -0.0, 0.1 + 0.2, 1e300, f64::INFINITY];
    let values = (texts.map(Value::from).into_iter().chain(floats.map(Value::from)))
        .chain([i64::MIN.into(), false.into()]);
    let mut config: Config = ('a'..='z').rev().map(String::from).zip(values).collect();
    ["seconds", "time_ms", "+x"].into_iter().for_each(|name| config.set(name, 1));
    let key = Key::new("=k").version("1e10").device("d,\n").driver("550.10").variant("-");
    let mut entry = searched(key.sizes([u64::MAX, 0]), 1);
    entry.trials = vec![Trial::new(config.clone(), Measurement::new(0.1).joules(0.3).bytes(!0))];
    let times = (1..50).map(|nth| Measurement::new(1e-3 / f64::from(nth)));
    entry.trials.extend(times.map(|time| Trial::new(config.clone(), time)));
    use FailureKind::*;
    let failed = |kind| Trial::new(Config::default(), Failure::new(kind, "=why"));
    entry.trials.extend([Invalid, Compile, Run, Timeout, Wrong, Wrong].map(failed));
    entry.work = Work::new().operations(1e9).peak_bytes(0.1);
    entry
}

/// What the stored files hold.
fn stored() -> Entry {
    let mut entry = awkward();
    entry.trials.drain(2..50);
    entry.updated = Some(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_798_000_000));
    entry
}

#[test]
fn each_format_brings_every_trial_back_once() {
    let store = Store::new();
    store.fill("own.db", &[awkward()]);
    let [original] = &store.entries("own.db")[..] else { panic!() };
    for (name, flag) in [("a.json", ""), ("a.csv", ""), ("a.csv.gz", ""), ("t4", " --format t4")] {
        store.run(&format!("db export -o {name}{flag}"), 0, &[]);
        store.run(&format!("db import {name} --db {name}.db"), 0, &["Added 56 trials"]);
        store.run(&format!("db import {name} --db {name}.db"), 0, &["Added 0 trials"]);
        store.run(&format!("db import {name}"), 0, &["Added 0 trials"]);
        let mut expected = original.clone();
        if name != "a.json" {
            (expected.ranking, expected.work, expected.updated) = Default::default();
        }
        // As text, since equal configurations may differ in order.
        let copy = store.entries(&format!("{name}.db"));
        assert_eq!(format!("{copy:?}"), format!("{:?}", [expected]), "{name}");
    }
    assert_eq!(store.entries("own.db")[0], *original);

    let csv = store.read("a.csv").unwrap();
    for row in csv::ReaderBuilder::new().has_headers(false).from_reader(&csv[..]).records() {
        for cell in &row.unwrap() {
            assert!(!cell.starts_with(['=', '+', '-', '@', '\t']) || cell.parse::<f64>().is_ok());
            assert!(cell != "550.10" && cell != "1e10");
        }
    }
}

/// Each release must read what all earlier ones wrote.
#[test]
fn files_of_version_1_open_whole() {
    let files: [(&str, &[u8]); 3] = [
        ("json", include_bytes!("version-1.json")),
        ("csv", include_bytes!("version-1.csv")),
        ("t4", include_bytes!("version-1.t4.json")),
    ];
    let (store, expected) = (Store::new(), stored());
    for (name, bytes) in files {
        store.write(name, bytes);
        store.run(&format!("db import {name} --db {name}.db"), 0, &[]);
        let [found] = &store.entries(&format!("{name}.db"))[..] else { panic!("{name}") };
        assert_eq!(found.key, expected.key, "{name}");
        assert_eq!(format!("{:?}", found.trials), format!("{:?}", expected.trials), "{name}");
        assert!(name != "json" || *found == expected);
    }
}

#[test]
fn other_tuners_files_are_read_as_people_save_them() {
    let closed = format!("{}}}}}", CACHE.trim_end().trim_end_matches(','));
    for (text, kernel, failure) in [
        (CACHE, "add", FailureKind::Compile),
        (&closed, "add", FailureKind::Compile),
        (T4, "file", FailureKind::Compile),
        (JSON, "k", FailureKind::Compile),
        ("tile, time_ms\n1, 2.0\n\n2,\n,\n", "file", FailureKind::Run),
    ] {
        let store = Store::new();
        store.write("file.json", text);
        store.run("db import file.json", 0, &[]);
        store.write("file.json", format!("\u{feff}{}", text.replace('\n', "\r\n")));
        store.run("db import file.json", 0, &["Added 0 trials"]);
        let [Entry { key, trials, .. }] = &store.entries("own.db")[..] else { panic!() };
        assert_eq!((&*key.kernel, &trials[0].config), (kernel, &tile(1)));
        assert!(trials.iter().filter_map(Trial::measurement).all(|it| it.seconds == 2e-3));
        assert!(matches!(&trials[1].outcome, Outcome::Failed(it) if it.kind == failure), "{text}");
        store.run("db import file.json --as-kernel mine --as-device here", 0, &[]);
        store.run("db show --kernel mine --device here", 0, &["2 ms"]);
    }
}

#[test]
fn a_malformed_file_gets_its_line_and_cause_and_changes_nothing() {
    let store = Store::new();
    store.fill("own.db", &[searched(Key::new("k"), 0)]);
    store.write("good", JSON);
    let before = store.read("own.db");
    for (text, pieces) in [
        ("a,time_ms\r\n1,2\r\n\r\n2,fast\r\n".into(), ["line 4", "\"fast\""]),
        ("a,time_ms\n1,-2\n".into(), ["line 2", "-2"]),
        ("a,time_ms\n1,NaN\n".into(), ["line 2", "NaN"]),
        ("a,time_ms\n1\n".into(), ["line 2", "the header has 2"]),
        ("a,time_ms\n,1\n".into(), ["line 2", "no value"]),
        ("a,a,time_ms\n".into(), ["line 1", "two columns"]),
        ("a;time_ms\n1;2\n".into(), ["line 1", "commas"]),
        (format!("{}time_ms", "a,".repeat(2000)), ["line 1", "1000 parameters"]),
        (CACHE.replace("\"tile\": 2, ", ""), ["line 4", "\"tile\" is missing"]),
        (CACHE.replace("CompilationFailedConfig", "0.5"), ["line 4", "without quotes"]),
        (CACHE[..CACHE.len() - 9].into(), ["line 5", "EOF"]),
        (T4.replace("\"compile\"", "\"odd\""), ["line 4", "\"odd\""]),
        (T4.replace("miliseconds", "weeks"), ["weeks", "no unit"]),
        (JSON.replace("\"compile\"", "\"odd\""), ["line 6", "\"odd\""]),
        (JSON.replace("joules", "jules"), ["line 5", "jules"]),
        (JSON.replace("\"version\": 1", "\"version\": 2"), ["version 2", "version 1"]),
        ("{\"ConfigurationSpace\": {}}".into(), ["T1", "no results"]),
        (format!("// Mine\n{JSON}"), ["line 1", "a comment"]),
        (String::new(), ["bad", "empty"]),
    ] {
        store.write("bad", text);
        assert!(store.run("db import good bad", 1, &pieces).starts_with("heddle: bad: "));
    }
    store.write("bad", b"a,time_ms\n\xb5,1\n");
    store.run("db import bad", 1, &["line 2", "UTF-8"]);
    store.write("bad", b"\x1f\x8b\x08");
    store.run("db import bad", 1, &["unzip"]);
    assert!(store.read("own.db") == before);
}
