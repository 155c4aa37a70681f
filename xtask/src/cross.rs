//! `cargo xtask cross`: `cargo check` for the systems on which no test runs.

use anyhow::Result;

use crate::{shell, tools};

/// Each with its features. `tune` compiles SQLite, which needs the system's own C compiler and headers,
/// unless pkg-config is said to have it.
const SYSTEMS: [(&str, &str); 3] = [
    ("x86_64-pc-windows-msvc", "check,cpu,cuda,hip,tune,wgpu"),
    ("aarch64-apple-darwin", "check,cpu,cuda,hip,tune,wgpu"),
    ("wasm32-unknown-unknown", "check,wgpu"),
];

pub fn run() -> Result<()> {
    let rust = tools::cross_rust()?.join("bin");
    SYSTEMS.into_iter().try_for_each(|(system, features)| {
        let mut check = shell::command(rust.join("cargo"));
        check.args(["check", "--locked", "--package=heddle", "--no-default-features"]);
        check.args(["--features", features, "--target", system]);
        check.env("RUSTC", rust.join("rustc")).env("RUSTFLAGS", "-Dwarnings");
        check.env("LIBSQLITE3_SYS_USE_PKG_CONFIG", "1").env("SQLITE3_LIB_DIR", &rust);
        shell::run(check.env("CARGO_TARGET_DIR", shell::target().join("cross")))
    })
}
