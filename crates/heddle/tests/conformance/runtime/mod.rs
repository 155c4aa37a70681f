//! Buffers, streams, poison, graphs and the profiler.

mod buffers;
#[cfg(unix)]
mod cache;
mod futures;
mod graphs;
mod kernels;
mod model;
mod poison;
mod profiles;
mod sources;
mod streams;

use heddle::{Error, ErrorKind, Result};

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, text: &str) -> Error {
    let Err(error) = outcome else { panic!("expected an error with {text:?}") };
    assert!(
        error.kind() == kind && error.to_string().contains(text),
        "{:?}: {error}",
        error.kind()
    );
    error
}
