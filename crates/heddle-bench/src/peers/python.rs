//! A Python process that takes turns with this one, over its standard input and output.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;

const STOPPED: &str = "Python has stopped";

pub struct Python {
    child: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Python {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.context("cannot start Python")?;
        let (requests, answers) =
            child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        Ok(Self { child, requests, answers: BufReader::new(answers) })
    }

    /// Waits until it has imported what it needs, or has failed to.
    pub fn is_ready(&mut self) -> bool {
        self.answer().is_ok_and(|answer| answer == "ready")
    }

    pub fn tell(&mut self, line: impl Display) -> Result<()> {
        self.send(format!("{line}\n").as_bytes())
    }

    pub fn answer(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line)? > 0, STOPPED);
        Ok(line.trim_end().into())
    }

    pub fn ask(&mut self, line: impl Display) -> Result<String> {
        self.tell(line)?;
        self.answer()
    }

    pub fn send<T: Pod>(&mut self, items: &[T]) -> Result<()> {
        self.requests.write_all(bytemuck::cast_slice(items)).context(STOPPED)
    }

    pub fn receive<T: Pod>(&mut self, count: usize) -> Result<Vec<T>> {
        let mut items = vec![T::zeroed(); count];
        self.answers.read_exact(bytemuck::cast_slice_mut(&mut items)).context(STOPPED)?;
        Ok(items)
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // It is idle, or still loading, and would take a while to end by itself.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
