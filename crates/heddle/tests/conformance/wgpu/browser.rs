//! Exported WGSL in Chromium, whose compiler holds it to the standard as naga does not.
//!
//! It also compiles what `wgpu:core` has left in the `HEDDLE_DUMP` folder that `HEDDLE_TEST_WGSL` names.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs};

use heddle::prelude::*;
use heddle::{Code, Language, Result};
use serde_json::{Value, json};

use super::uniformity::{dwindle, dwindled};

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = thread::index();
    y[i] += a * x[i];
}

#[kernel]
fn tally(bytes: &[u8], sums: &[Atomic<f32>]) {
    let byte = bytes[thread::index()];
    sums[(u64::from(byte) * 0x1_0000_0001 % 3) as usize].fetch_add(0.5, Ordering::Relaxed);
}

fn wgsl(launch: impl FnOnce(&Device) -> Result<()>) -> Result<String> {
    Code::capture("webgpu", launch)?[0].text(Language::Wgsl)
}

fn bits(floats: impl IntoIterator<Item = f32>) -> Vec<u32> {
    floats.into_iter().map(f32::to_bits).collect()
}

/// What the page logs, or `None` if there is no Chromium.
fn in_chromium(job: &Value) -> Option<Value> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("job.js"), format!("const job = {job};\n{}", include_str!("browser.js")))
        .unwrap();
    fs::write(path("page.html"), "<script src=job.js></script>").unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--enable-logging=stderr",
        "--disable-background-networking",
    ]);
    chromium.args(["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]);
    chromium.arg(format!("--user-data-dir={}", path("profile").display())).arg(path("page.html"));
    chromium.env_remove("LD_LIBRARY_PATH").env_remove("VK_DRIVER_FILES");
    let mut chromium = chromium.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().ok()?;

    let (log, (sender, receiver)) = (BufReader::new(chromium.stderr.take()?), mpsc::channel());
    let outcome =
        |line: String| Some(line.split_once("<outcome>")?.1.split_once("</outcome>")?.0.to_owned());
    std::thread::spawn(move || {
        sender.send(log.lines().map_while(|line| line.ok()).find_map(outcome))
    });
    let outcome = receiver.recv_timeout(Duration::from_secs(600));
    chromium.kill().and_then(|()| chromium.wait()).unwrap();
    Some(serde_json::from_str(&outcome.ok().flatten().expect("the page logs its outcome")).unwrap())
}

#[test]
fn chromium_compiles_and_runs_exported_kernels() -> Result<()> {
    let dumps =
        env::var_os("HEDDLE_TEST_WGSL").into_iter().flat_map(|it| fs::read_dir(it).unwrap());
    let shaders: Vec<_> = (dumps.map(|entry| entry.unwrap().path().display().to_string()))
        .filter(|path| path.contains("_core-") && path.ends_with(".wgsl"))
        .map(|path| [path.clone(), fs::read_to_string(path).unwrap()])
        .collect();
    let rounds = [0, 5, u32::MAX];
    let runs = json!([
        {
            "code": wgsl(|on| saxpy::launch(on, Grid::threads(7), 2.0, &on.zeros(7)?, &mut on.zeros(7)?))?,
            "groups": 1,
            "buffers": [bits((0..8).map(|i| i as f32)), bits([0.25; 8])],
            "args": { "p0": 2f32.to_bits(), "p1_len": 7, "p2_len": 7, "extent_x": 7 },
        },
        {
            "code": wgsl(|on| tally::launch(on, Grid::threads(7), &on.zeros(7)?, &mut on.zeros(3)?))?,
            "groups": 1,
            "buffers": [[0x0302_0100, 0x0003_0301], [0, 0, 0]],
            "args": { "p0_len": 7, "p1_len": 3, "extent_x": 7 },
        },
        {
            "code": wgsl(|on| dwindle::launch(on, Grid::groups(3, 24), &on.zeros(3)?, &mut on.zeros(72)?))?,
            "groups": 3,
            "buffers": [rounds, vec![0; 72]],
            "args": { "p0_len": 3, "p1_len": 72 },
        },
    ]);
    let Some(outcome @ Value::Object(_)) =
        in_chromium(&json!({ "shaders": shaders, "runs": runs }))
    else {
        crate::harness::skip(
            "WGSL in a browser: there is no Chromium whose software WebGPU starts",
        );
        return Ok(());
    };
    assert_eq!(outcome["errors"], json!([]));
    let dwindled = rounds.iter().flat_map(|&rounds| (0..24).map(move |me| dwindled(rounds, me, 4)));
    let saxpy = bits((0..8).map(|i| if i < 7 { 2.0 * i as f32 + 0.25 } else { 0.25 }));
    assert_eq!(outcome["outputs"], json!([saxpy, bits([2.0, 0.5, 1.0]), Vec::from_iter(dwindled)]));
    println!("Chromium compiled {} kernels and ran 3 more", shaders.len());
    Ok(())
}
