//! `heddle tune FILE`.

mod cuda;
mod descriptions;
mod t1;
mod trials;

use std::fs;

use heddle_tune::Database;
use serde_json::Value;

use crate::Machine;

impl Machine {
    /// With these files, and a database and a temporary folder of its own.
    fn holding(files: &[(&str, &str)]) -> Self {
        let machine = Self::new().with("HEDDLE_TUNE_DB", "tuning.db");
        files.iter().for_each(|(name, text)| machine.put(name, text));
        let scratch = machine.home.path().join("scratch");
        fs::create_dir(&scratch).unwrap();
        machine.with("TMPDIR", scratch)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.home.path().join(name), content).unwrap();
    }

    #[track_caller]
    fn tune(&self, flags: &str) -> Value {
        self.run(&format!("tune --json {flags}"), 0, &[]).parse().unwrap()
    }

    fn tuning_database(&self) -> Database {
        Database::open(self.home.path().join("tuning.db")).unwrap()
    }
}

/// Checks why the configuration with this value of `MODE` failed.
#[track_caller]
fn assert_failed(summary: &Value, mode: i64, kind: &str, cause: &str) {
    let failures = summary["failures"].as_array().unwrap();
    let failure = failures.iter().find(|it| it["config"]["MODE"] == mode).unwrap_or(&Value::Null);
    let is_so = failure["kind"] == kind && failure["message"].as_str().unwrap().contains(cause);
    assert!(is_so, "{mode} is not {kind} with {cause:?}: {summary:#}");
}
