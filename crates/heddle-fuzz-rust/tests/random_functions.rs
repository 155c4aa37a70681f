//! Runs the program, whose functions take too long to build a second time as a test.

#[test]
fn devices_agree_with_the_host() {
    let status = std::process::Command::new(env!("CARGO_BIN_EXE_heddle-fuzz-rust")).status();
    assert!(status.unwrap().success());
}
