//! Shares a buffer and an event with a second process, which is this program again.

use heddle_driver::{Context, DeviceMemory, EventOptions, IpcBuffer, IpcEvent};
use std::io::{Read, Write, stdin};
use std::process::{Command, Stdio};

type Result = std::result::Result<(), Box<dyn std::error::Error>>;

fn main() -> Result {
    if std::env::args().any(|argument| argument == "child") {
        return child();
    }
    let context = Context::new(0)?;
    let stream = context.new_stream()?;
    // The driver packs small buffers together, so this one does not start a page.
    let _neighbour = stream.alloc_in::<u8, _>(&DeviceMemory, 1000)?;
    let mut buffer = stream.alloc_in::<u32, _>(&DeviceMemory, 4)?;
    let filled = context.new_event_with(EventOptions::new().interprocess(true))?;
    stream.fill(&mut buffer, 1)?;
    filled.record(&stream)?;

    let (event, memory) = (filled.export_ipc()?.to_bytes(), buffer.export_ipc()?.to_bytes());
    let mut child =
        Command::new(std::env::current_exe()?).arg("child").stdin(Stdio::piped()).spawn()?;
    let message = [&[event.len() as u8], &event[..], &memory[..]].concat();
    child.stdin.take().ok_or("no pipe")?.write_all(&message)?;
    assert!(child.wait()?.success());
    assert_eq!(buffer.to_vec()?, [1, 1, 2, 2]);

    println!("refused: {}", stream.zeros::<u32>(4)?.export_ipc().unwrap_err());
    println!("refused: {}", context.new_event()?.export_ipc().unwrap_err());
    Ok(())
}

fn child() -> Result {
    let mut message = Vec::new();
    stdin().read_to_end(&mut message)?;
    let (event, memory) = message[1..].split_at(message[0].into());

    let context = Context::new(0)?;
    let stream = context.new_stream()?;
    // SAFETY: the parent exported both, and keeps them until this process has ended.
    let (filled, mut buffer) = unsafe {
        let filled = context.import_ipc_event(&IpcEvent::from_bytes(event)?)?;
        (filled, stream.import_ipc::<u32>(&IpcBuffer::from_bytes(memory)?)?)
    };
    stream.wait(&filled)?;
    assert_eq!(buffer.to_vec()?, [1; 4]);
    stream.fill(buffer.slice_mut(2..)?, 2)?;
    Ok(stream.sync()?)
}
