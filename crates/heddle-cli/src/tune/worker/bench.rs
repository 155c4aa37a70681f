//! Gives every run the same arguments, and checks what it leaves in them.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use heddle::tuning::compare::is_telling;

use super::Device;
use crate::tune::data::{Data, Fill, Passing};
use crate::tune::protocol::{Candidate, Setup};

/// So many bytes on each side of an argument show a write that misses it. As an input they are NaNs.
pub const MARGIN: usize = 4096;
const MARGIN_BYTE: u8 = 0xFF;

pub struct Bench<'a> {
    setup: &'a Setup,
    device: Box<dyn Device>,
    slots: Vec<Slot>,
}

struct Slot {
    data: Data,
    /// Its first content, between margins.
    block: Vec<u8>,
    reference: Option<Vec<u8>>,
    /// Whether it is an output, or a run has been seen to change it.
    is_written: bool,
}

/// A block without its margins.
pub fn content(block: &[u8]) -> &[u8] {
    &block[MARGIN..block.len() - MARGIN]
}

impl Slot {
    fn new(data: &Data) -> Result<Self> {
        let margin = &[MARGIN_BYTE; MARGIN][..];
        let block = [margin, &data.make(&data.fill)?, margin].concat();
        Ok(Self { data: data.clone(), block, reference: None, is_written: data.check.is_some() })
    }

    fn read(&self, nth: usize, device: &mut dyn Device) -> Result<Vec<u8>> {
        let mut block = vec![0; self.block.len()];
        device.read(nth, &mut block).map(|()| block)
    }
}

impl<'a> Bench<'a> {
    pub fn new(setup: &'a Setup, device: Box<dyn Device>) -> Self {
        Self { setup, device, slots: Vec::new() }
    }

    pub fn load(&mut self, candidate: &Candidate) -> Result<Option<String>> {
        let mut old = std::mem::take(&mut self.slots).into_iter();
        for (nth, data) in candidate.arguments.iter().enumerate() {
            let kept = old.next().filter(|slot| slot.data == *data);
            let slot = kept.map_or_else(|| Slot::new(data), Ok)?;
            self.device.write(nth, &slot.block)?;
            self.slots.push(slot);
        }
        self.device.load(&self.setup.folder_of(candidate), candidate)
    }

    pub fn run(&mut self) -> Result<f64> {
        for (nth, slot) in self.slots.iter().enumerate().filter(|(_, slot)| slot.is_written) {
            self.device.write(nth, &slot.block)?;
        }
        self.device.run()
    }

    pub fn keep(&mut self) -> Result<()> {
        let mut are_telling = Vec::new();
        for (nth, slot) in self.slots.iter().enumerate() {
            if slot.data.check.is_some() && slot.data.expected.is_none() {
                let block = slot.read(nth, &mut *self.device)?;
                slot.data.check_reference(content(&block))?;
                fs::write(reference_path(self.setup, nth), content(&block))
                    .context("cannot keep the reference")?;
                are_telling.push(is_telling(
                    slot.data.element.ty(),
                    content(&slot.block),
                    content(&block),
                ));
            }
        }
        ensure!(
            are_telling.is_empty() || are_telling.contains(&true),
            "it changes no output, or only to zeros, so a candidate that skipped work would pass"
        );
        Ok(())
    }

    pub fn verify(&mut self) -> Result<()> {
        for (nth, slot) in self.slots.iter_mut().enumerate() {
            let Data { name, passing, check, expected, .. } = &slot.data;
            if matches!(passing, Passing::Value | Passing::Symbol) {
                continue;
            }
            let block = slot.read(nth, &mut *self.device)?;
            let margins = block[..MARGIN].iter().chain(&block[block.len() - MARGIN..]);
            ensure!(margins.into_iter().all(|&it| it == MARGIN_BYTE), "it writes outside `{name}`");
            slot.is_written |= block != slot.block;
            if check.is_some() {
                let kept = Fill::File(reference_path(self.setup, nth));
                let make = || slot.data.make(expected.as_ref().unwrap_or(&kept));
                let reference = slot.reference.take().map_or_else(make, Ok)?;
                slot.data.compare(content(&block), slot.reference.insert(reference))?;
            }
        }
        Ok(())
    }

    pub fn energy(&mut self) -> Result<f64> {
        self.device.energy()
    }

    pub fn memory(&mut self) -> Result<u64> {
        let buffers = self.slots.iter().filter(|slot| slot.data.passing != Passing::Value);
        Ok(buffers.map(|slot| slot.data.bytes as u64).sum::<u64>() + self.device.memory()?)
    }
}

fn reference_path(setup: &Setup, argument: usize) -> PathBuf {
    setup.scratch.join(format!("reference-{argument}"))
}
