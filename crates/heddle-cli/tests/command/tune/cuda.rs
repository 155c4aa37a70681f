//! CUDA and the T1 format, on the stand-in driver.

use super::assert_failed;
use crate::Machine;

const SCALE: &str = r#"
__constant__ float factor[2];
extern "C" __global__ void scale(float* y, const float* x, const float* factors, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (MODE == 1) *(int*)((char*)y + 1) = 0;
    if (MODE == 2 && i >= n / 2) return;
    if (i < n) y[i] += kernel_tuner * x[i] * (MODE ? factor[1] : factors[1]);
}"#;

const T1: &str = r#"{
"ConfigurationSpace": {
  "TuningParameters": [
    { "Name": "MODE", "Type": "int", "Values": "[i for i in range(6)]", "Default": [0] },
    { "Name": "taps", "Type": "int", "Values": "[2]", "Default": 9 }],
  "Conditions": [{ "Expression": "0 <= MODE < 5", "Parameters": ["MODE"] }] },
"KernelSpecification": {
  "Language": "CUDA", "KernelName": "scale", "KernelFile": "scale.cu", "Stream": null,
  "LocalSize": { "X": "2048 if MODE == 3 else 32" }, "GlobalSize": { "X": "1" },
  "ProblemSize": [100], "GridDivX": ["32"],
  "Arguments": [
    { "Name": "y", "Type": "float", "MemoryType": "Vector", "Size": "ProblemSize[0]",
      "FillType": "Constant", "FillValue": 1.0, "Output": 1 },
    { "Name": "x", "Type": "float4", "MemoryType": "Vector", "Size": 25, "FillType": "Random" },
    { "Name": "factor", "Type": "float", "MemoryType": "Vector", "MemType": "Constant",
      "Size": "max(taps)", "FillType": "Random", "FillValue": 1.0 },
    { "Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": 100 }] }
}"#;

fn example() -> Machine {
    Machine::holding(&[
        ("smooth.toml", include_str!("../../../examples/smooth.toml")),
        ("smooth.cu", include_str!("../../../examples/smooth.cu")),
    ])
}

#[test]
fn the_example_is_tuned_anew_for_another_driver() {
    let (machine, flags) = (example(), "smooth.toml --size n=300 --strategy exhaustive --budget");
    let summary = machine.tune(&format!("{flags} 3"));
    assert_eq!(summary["finalists"].as_array().unwrap().len(), 3, "{summary:#}");
    assert_eq!(summary["default"]["config"]["BLOCK"], 256);
    let machine = machine.with("HEDDLE_STANDIN_VERSION", "13010");
    assert_eq!(machine.tune(&format!("{flags} 1"))["new_trials"], 1);
}

#[test]
fn energy_is_measured_if_nvml_is_there() {
    let flags = "smooth.toml --size n=300 --budget 1 --objective energy";
    let machine = example().with("HEDDLE_NVML", "absent.so");
    machine.run(&format!("tune {flags}"), 1, &["cannot measure energy"]);
    let summary = machine.with("HEDDLE_NVML", heddle_standin::library_path()).tune(flags);
    assert!(summary["pareto_front"][0]["energy_j"].as_f64() > Some(0.0), "{summary:#}");
}

#[test]
fn a_t1_search_outlives_a_ruined_context() {
    let machine = Machine::holding(&[("scale.json", T1), ("scale.cu", SCALE)]);
    let summary = machine.tune("scale.json --strategy exhaustive");
    assert_failed(&summary, 1, "run", "MISALIGNED");
    assert_failed(&summary, 2, "wrong", "y[50] is 1,");
    assert_failed(&summary, 3, "invalid", "[2048, 1, 1]");
    assert_eq!(summary["evaluations"], 4);
    assert_eq!(summary["finalists"].as_array().unwrap().len(), 2, "{summary:#}");
}

#[test]
fn a_t1_global_size_counts_blocks_or_threads() {
    // With too small a grid, a part of `y` keeps its first value.
    let source = "extern \"C\" __global__ void scale(float* y, float*, float*, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = gridDim.x;
    }";
    for (size, kind) in [("4 - MODE", "CUDA"), ("ProblemSize[0] - 4 * MODE", "OpenCL")] {
        let global = format!(r#""GlobalSize": {{ "X": "{size}" }}, "GlobalSizeType": "{kind}""#);
        let reference = r#""ReferenceArguments": [{ "TargetName": "y", "FillValue": 4 }]"#;
        let t1 = (T1.replace(r#""GlobalSize": { "X": "1" }"#, &global))
            .replace(r#""GridDivX": ["32"]"#, reference)
            .replace("MODE < 5", "MODE < 2");
        let summary = Machine::holding(&[("k.json", &t1), ("scale.cu", source)]).tune("k.json");
        assert_eq!(summary["best_config"]["MODE"], 0);
        assert_failed(&summary, 1, "wrong", "y[0] is 3, not 4");
    }
}

#[test]
fn a_t1_file_that_cannot_run_is_still_counted() {
    for (old, new, message) in [
        ("\"CUDA\"", "\"OpenCL\"", "scale.json:8: `Language` must be one of CUDA, C"),
        ("\"Random\" }", "\"Script\" }", "scale.json:14: `FillType` must be one of"),
        ("scale.cu", "absent.cu", "scale.json:8: cannot read"),
    ] {
        let machine = Machine::holding(&[("scale.json", &T1.replace(old, new))]);
        assert_eq!(machine.run("tune scale.json --count", 0, &[]), "5\n");
        machine.run("tune scale.json", 1, &[message]);
    }
}
