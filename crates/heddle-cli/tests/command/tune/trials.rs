//! Plain C: what goes wrong in a trial, and what is stored.

use std::fs;
use std::process::Command;
use std::time::Duration;

use super::assert_failed;
use crate::Machine;

/// Doubles `x` into `y`, after `body`, in each of these modes.
fn doubling(modes: &str, body: &str) -> Machine {
    let description = format!(
        "source = 'k.c'\nkernel = 'twice'\narguments = [
            {{ name = 'y', type = 'f32', length = 'n', output = true }},
            {{ name = 'x', type = 'f32', length = 'n', random = [1, 2] }},
            {{ name = 'n', type = 'i32', value = 'n' }},
        ]\nsizes.n = 100\nparameters.MODE = '{modes}'"
    );
    let source = format!(
        "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n#include \"k.h\"
        void twice(float *y, float *x, int n) {{\n{body}
            for (int i = 0; i < n; i++) y[i] = FACTOR * x[i];
        }}"
    );
    Machine::holding(&[("k.toml", &description), ("k.c", &source), ("k.h", "#define FACTOR 2")])
}

#[test]
fn the_example_is_tuned_and_a_second_run_resumes() {
    let machine = Machine::holding(&[
        ("matmul.toml", include_str!("../../../examples/matmul.toml")),
        ("matmul.c", include_str!("../../../examples/matmul.c")),
    ]);
    let first = machine.tune("matmul.toml --size n=20 --budget 1");
    assert_eq!(first["best_config"], serde_json::json!({ "ROWS": 1, "COLUMNS": 1 }));
    machine.run(
        "tune matmul.toml --size n=20 --budget 3",
        0,
        &["3, with 2 in this run", "\nbest "],
    );
    let database = machine.tuning_database();
    let [key] = &database.keys(Some("matmul")).unwrap()[..] else { panic!() };
    assert_eq!((database.trials(key).unwrap().len(), &key.sizes[..]), (3, &[20][..]));
    assert_eq!(database.ranking(key).unwrap().len(), 3);
    assert_eq!(fs::read_dir(machine.home.path().join("scratch")).unwrap().count(), 0);
}

#[test]
fn each_way_to_fail_costs_one_trial() {
    let body = r#"
        static int calls;
        if (MODE == 1) *(volatile int *)8 = 0;
        if (MODE == 2) pause();
        if (MODE == 3) n /= 2;
        if (MODE == 4) y[n] = 0;
        if (MODE == 5) fputs("goodbye", stderr), exit(0);
        if (MODE == 6 && calls++) return;
        if (MODE == 8) puts("{\"Ok\":0}"), fflush(stdout);
        if (MODE == 8) for (int i = 0; i < n; i++) x[i] *= 1.000001f;
        _Static_assert(MODE != 7, "not seven");"#;
    let summary = doubling("range(9)", body).tune("k.toml --strategy exhaustive --timeout 1s");
    assert_failed(&summary, 1, "run", "SIGSEGV");
    assert_failed(&summary, 2, "timeout", "1s");
    assert_failed(&summary, 3, "wrong", "y[50] is NaN");
    assert_failed(&summary, 4, "wrong", "writes outside `y`");
    assert_failed(&summary, 5, "run", "goodbye");
    assert_failed(&summary, 6, "wrong", "y[0] is NaN");
    assert_failed(&summary, 7, "compile", "k.c:16");
    assert_eq!(summary["finalists"].as_array().unwrap().len(), 2, "{summary:#}");
}

#[test]
fn a_default_that_is_no_reference_is_refused_unless_a_file_is() {
    let machine = doubling("0, 1", "if (MODE == 0) n--;");
    machine.run("tune k.toml", 1, &["default configuration (MODE=0)", "y[99] is not written"]);
    let text = fs::read_to_string(machine.home.path().join("k.toml")).unwrap();
    let text = text.replace("output = true", "expect = 'y.bin'");
    machine.put("k.toml", text.replace("random = [1, 2]", "file = 'x.bin'"));
    machine.put("x.bin", 1.5f32.to_ne_bytes().repeat(100));
    machine.put("y.bin", 3f32.to_ne_bytes().repeat(100));
    let summary = machine.tune("k.toml");
    assert_failed(&summary, 0, "wrong", "y[99] is NaN, not 3");
    assert_eq!(summary["best_config"]["MODE"], 1);
    machine.put("y.bin", 4f32.to_ne_bytes().repeat(100));
    machine.run("tune k.toml", 1, &["2 in this run", "no configuration works"]);
}

#[test]
fn inputs_that_would_hide_a_wrong_candidate_are_refused() {
    let machine = doubling("0, 1", "");
    let text = fs::read_to_string(machine.home.path().join("k.toml")).unwrap();
    machine.put("k.toml", text.replace("random = [1, 2]", "value = 0"));
    machine.run("tune k.toml", 1, &["only to zeros"]);
}

#[test]
fn a_few_configurations_among_a_trillion_are_all_found() {
    let machine = doubling("0, 700", "");
    let text = fs::read_to_string(machine.home.path().join("k.toml")).unwrap();
    let wide = ["A", "B", "C", "D"].map(|name| format!("\nparameters.{name} = 'range(1000)'"));
    let conditions = "conditions = ['A == MODE', 'B == A', 'C == B', 'D == C']";
    machine.put("k.toml", format!("{conditions}\n{text}{}", wide.concat()));
    let summary = machine.tune("k.toml --strategy exhaustive");
    assert!(summary["evaluations"] == 2 && summary["gave_up"] == false, "{summary:#}");
}

#[test]
fn results_go_stale_with_a_header_but_not_with_a_comment() {
    let machine = doubling("0", "");
    let new_trials = |flags| machine.tune(flags)["new_trials"].clone();
    assert_eq!(new_trials("k.toml"), 1);
    let text = fs::read_to_string(machine.home.path().join("k.toml")).unwrap();
    machine.put("k.toml", format!("# Doubles.\n{text}"));
    assert_eq!(new_trials("k.toml"), 0);
    assert_eq!(new_trials("k.toml --size n=200"), 1);
    let keys = machine.tuning_database().keys(None).unwrap();
    assert_eq!(keys[0].distance(&keys[1]), Some(1.0));
    machine.put("k.h", "#define FACTOR 3");
    assert_eq!(new_trials("k.toml"), 1);
}

#[test]
fn shards_cover_the_space_once() {
    let machine = doubling("range(6)", "");
    let text = fs::read_to_string(machine.home.path().join("k.toml")).unwrap();
    machine.put("k.toml", format!("conditions = ['MODE != 1']\n{text}"));
    let [first, second, again] =
        [1, 2, 1].map(|nth| machine.tune(&format!("k.toml --shard {nth}/2 --budget 4")));
    assert!(first["evaluations"].as_u64() < Some(5) && second["evaluations"] == 5);
    assert_eq!(again["new_trials"], 0);
    let database = machine.tuning_database();
    assert_eq!(database.trials(&database.keys(None).unwrap()[0]).unwrap().len(), 5);
    machine.run("tune k.toml --shard 3/2", 2, &["I at most N"]);
}

#[test]
fn memory_is_an_objective_or_a_limit_and_energy_is_refused() {
    let body = "volatile char *room = malloc(1 << 24);
        for (int i = 0; MODE == 0 && i < 1 << 24; i += 4096) room[i] = 1;
        free((void *)room);";
    let machine = doubling("0, 1", body);
    let summary = machine.tune("k.toml --limit memory=8MiB");
    assert!(summary["default"]["memory_bytes"].as_u64() > Some(15 << 20), "{summary:#}");
    assert_eq!(summary["finalists"].as_array().unwrap().len(), 1);
    machine.run("tune k.toml --objective memory", 0, &["0 in this run", "Pareto front"]);
    machine.run("tune k.toml --objective energy", 1, &["cannot measure energy", "NVML"]);
}

#[test]
fn killing_the_command_leaves_no_process_and_loses_no_trial() {
    // It hangs, with a child, while it has a file that says who they are.
    let body = r#"if (MODE == 1 && access("pids", F_OK)) {
            int child = fork();
            FILE *file = child ? fopen("new", "w") : 0;
            if (file) fprintf(file, "%d %d", getpid(), child), fclose(file), rename("new", "pids");
            sleep(100);
        }"#;
    let machine = doubling("0, 1", body);
    let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
    command.args(["tune", "k.toml"]).envs(machine.variables.clone()).current_dir(&machine.home);
    let (mut child, pids) = (command.spawn().unwrap(), machine.home.path().join("pids"));
    let soon = |holds: &dyn Fn() -> bool| {
        (0..3000).any(|_| holds() || (std::thread::sleep(Duration::from_millis(20)), false).1)
    };
    let has_hung = soon(&|| pids.exists());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(has_hung);
    for pid in fs::read_to_string(pids).unwrap().split(' ') {
        let status = || fs::read_to_string(format!("/proc/{pid}/status"));
        assert!(soon(&|| status().map_or(true, |it| it.contains("zombie"))));
    }
    assert!(soon(&|| fs::read_dir(machine.home.path().join("scratch")).unwrap().count() == 0));
    let summary = machine.tune("k.toml");
    assert!(summary["new_trials"] == 1 && summary["evaluations"] == 2, "{summary:#}");
}
