#!/bin/sh
# The `cargo` that src/wheels.rs gives maturin. Asked to build, it tells of a library that is built
# already. maturin's own build would choose other features, and so compile the whole workspace again.
if [ "$1" = rustc ]; then
    printf '%s\n' "$BUILT"
else
    CARGO=$REAL_CARGO exec "$REAL_CARGO" "$@"
fi
