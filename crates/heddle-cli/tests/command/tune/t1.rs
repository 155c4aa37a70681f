//! The references and budgets of T1 files, on plain C.

use super::assert_failed;
use crate::Machine;

/// Each of its 10 outputs is 8, and a quarter more for each step of `MODE`.
fn eights(budget: &str, reference: &str) -> Machine {
    let t1 = format!(
        r#"{{ "Budget": [{budget}],
        "ConfigurationSpace": {{ "TuningParameters": [{{ "Name": "MODE", "Values": "[2, 1, 0]" }}] }},
        "KernelSpecification": {{
            "Language": "C", "KernelName": "eights", "KernelFile": "k.c",
            "Arguments": [{{ "Name": "y", "Type": "float", "MemoryType": "Vector", "Size": 10 }}],
            "ReferenceArguments": [{{ "Name": "right", {reference} }}] }} }}"#
    );
    let source = "void eights(float *y) { for (int i = 0; i < 10; i++) y[i] = 8 + MODE / 4.0; }";
    let machine = Machine::holding(&[("k.json", &t1), ("k.c", source)]);
    machine.put("y.bin", 8f32.to_ne_bytes().repeat(10));
    machine
}

const CONSTANT: &str = r#""TargetName": "y", "FillType": "Constant", "FillValue": 8"#;

#[test]
fn each_validation_method_has_its_own_threshold() {
    let file = r#""TargetName": "y", "FillType": "BinaryRaw", "DataSource": "y.bin""#;
    for (source, method, threshold, first_wrong) in [
        (CONSTANT, "SideBySideComparison", 0.3, "y[0]"),
        (file, "SideBySideRelativeComparison", 0.04, "y[0]"),
        (CONSTANT, "AbsoluteDifference", 2.6, "y[5]"),
    ] {
        let reference = format!(
            r#"{source}, "ValidationMethod": "{method}", "ValidationThreshold": {threshold}"#
        );
        let summary = eights("", &reference).tune("k.json");
        assert_failed(&summary, 2, "wrong", &format!("{first_wrong} is 8.5, not 8"));
        assert_eq!(summary["finalists"].as_array().unwrap().len(), 2, "{summary:#}");
    }
    eights("", r#""TargetName": "z""#).run("tune k.json", 1, &["k.json:6: `TargetName` must be"]);
}

#[test]
fn a_budget_holds_unless_a_flag_gives_one() {
    let loose = format!(r#"{CONSTANT}, "ValidationThreshold": 1"#);
    let with =
        |kind, value| eights(&format!(r#"{{ "Type": "{kind}", "BudgetValue": {value} }}"#), &loose);
    for (kind, value, flags, evaluations) in [
        ("ConfigurationCount", 2.0, "k.json", 2),
        ("ConfigurationCount", 2.0, "k.json --budget 1", 1),
        ("ConfigurationFraction", 0.5, "k.json", 2),
        ("TuningDuration", 0.0, "k.json", 1),
    ] {
        assert_eq!(with(kind, value).tune(flags)["evaluations"], evaluations, "{kind}");
    }
    with("Patience", 1.0).run("tune k.json", 1, &["k.json:1: `Type` must be TuningDuration"]);
    with("ConfigurationCount", -1.0).run("tune k.json", 1, &["k.json:1: `BudgetValue` must be"]);
}
