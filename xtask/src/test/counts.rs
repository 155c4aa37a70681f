//! How many tests passed, as their own output says.

use anyhow::Result;

#[derive(Clone, Default, PartialEq, Debug)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub ignored: usize,
}

impl Counts {
    pub fn add_one(&mut self, outcome: &Result<()>) {
        *if outcome.is_ok() { &mut self.passed } else { &mut self.failed } += 1;
    }

    /// Adds the figures of a line such as `test result: ok. 3 passed; 0 failed; 1 ignored`.
    pub fn add(&mut self, line: &str) {
        let Some(result) = line.strip_prefix("test result: ") else { return };
        let words: Vec<&str> = result.split([' ', ';']).collect();
        for pair in words.windows(2) {
            match (pair[0].parse::<usize>(), pair[1]) {
                (Ok(count), "passed") => self.passed += count,
                (Ok(count), "failed") => self.failed += count,
                (Ok(count), "ignored") => self.ignored += count,
                _ => {}
            }
        }
    }
}

#[test]
fn counts_add_up_over_suites() {
    let mut counts = Counts::default();
    counts.add("test result: ok. 3 passed; 0 failed; 1 ignored; 0 measured; 7 filtered out");
    counts.add("test some::name ... 9 passed");
    counts.add("test result: FAILED. 10 passed; 2 failed; 0 ignored");
    assert_eq!(counts, Counts { passed: 13, failed: 2, ignored: 1 });
}
