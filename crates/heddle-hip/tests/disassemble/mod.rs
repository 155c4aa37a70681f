//! Reads code objects with the `llvm-objdump` under `HEDDLE_HIP_PATH`, or else on the path.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

pub fn listing(code: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, code).unwrap();
    let installed =
        env::var_os("HEDDLE_HIP_PATH").map(|it| Path::new(&it).join("bin/llvm-objdump"));
    let tool = installed.filter(|tool| tool.is_file()).unwrap_or("llvm-objdump".into());
    let output = Command::new(tool).arg("--disassemble").arg(file.path()).output();
    let output = output.expect("`cargo xtask test` installs llvm-objdump");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The instructions of the function whose name starts so.
pub fn function<'a>(listing: &'a str, name: &str) -> Vec<&'a str> {
    let (_, rest) = listing.split_once(&format!(" <{name}")).expect("the function is listed");
    rest.lines().skip(1).take_while(|line| !line.is_empty()).map(str::trim).collect()
}
