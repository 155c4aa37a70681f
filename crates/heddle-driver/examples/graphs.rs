//! Captures a graph and builds one node by node; replays, updates and draws them.

use heddle_driver::{CompileOptions, Context, Graph, LaunchConfig, Program};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const SOURCE: &str = r#"extern "C" __global__ void add(int* x, int n) { x[threadIdx.x] += n; }"#;

pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = Context::new(0)?;
    let code = Program::new(SOURCE).compile(&CompileOptions::new(context.device().arch()?))?;
    let (add, stream) = (context.load(&code)?.kernel("add")?, context.new_stream()?);
    let config = LaunchConfig::new(1, 4);

    // x += n beside y = 7, and then y[..2] = x[..2].
    let (mut x, mut y) = (stream.zeros::<i32>(4)?, stream.zeros::<i32>(4)?);
    let mut record = |n: i32| {
        Graph::capture(&context, |main| {
            main.fork()?.fill(&mut y, 7)?;
            // SAFETY: here and below, the arguments match and there is an element for each thread.
            unsafe { main.launch(&add, &config, (&mut x, n))? };
            main.copy(y.slice_mut(..2)?, x.slice(..2)?)
        })
    };
    let (ones, tens) = (record(1)?, record(10)?);
    let mut replay = ones.instantiate()?;
    replay.upload(&stream)?;
    replay.launch(&stream)?;
    replay.launch(&stream)?;
    replay.update(&tens)?;
    drop((x, tens)); // The executable keeps what it uses.
    replay.launch(&stream)?;
    assert_eq!(y.to_vec()?, [12, 12, 7, 7]);

    let dot = tempfile::NamedTempFile::new()?;
    ones.write_dot(&dot)?;
    assert!(std::fs::read_to_string(dot)?.contains("add"));

    let (mut graph, mut z) = (Graph::new(&context)?, stream.zeros::<i32>(4)?);
    let calls = Arc::new(AtomicU32::new(0));
    let counter = calls.clone();
    let fill = graph.add_fill(&[], &mut z, 100)?;
    // SAFETY: as above.
    let kernel = unsafe { graph.add_kernel(&[&fill], &add, &config, (&mut z, 1))? };
    let copy = graph.add_copy(&[&kernel], &mut y, &z)?;
    graph.add_host(&[&copy], move || _ = counter.fetch_add(1, Relaxed))?;
    let mut replay = graph.instantiate()?;
    replay.launch(&stream)?;
    assert_eq!(y.to_vec()?, [101; 4]);
    // SAFETY: as above.
    unsafe { replay.set_kernel(&kernel, &add, &config, (&mut z, 2))? };
    replay.launch(&stream)?;
    assert_eq!((y.to_vec()?, calls.load(Relaxed)), (vec![102; 4], 2));

    println!("refused: {}", replay.update(&ones).unwrap_err());
    Ok(())
}
