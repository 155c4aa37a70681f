//! The records of faults and prints that devices write, and how they become text.

use heddle_ir::{Geometry, Kernel, Location, MAX_FAULT_VALUES, Message};

use crate::{Error, ErrorKind, Finding};

/// What a thread records when it fails a check. Generated code may write this layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct RawFault {
    /// The check's `MessageId`.
    pub message: u32,
    pub group: [u32; 3],
    /// The thread's place in its group, with x fastest.
    pub local_index: u32,
    /// The zero-extended bits of the message's values.
    pub values: [u64; MAX_FAULT_VALUES],
}

/// What a thread records when it prints. The text is written as it stands, with no newline added.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawPrint {
    pub message: u32,
    pub values: Vec<u64>,
}

/// What it takes to turn one kernel's records into text.
#[derive(Clone, Debug)]
pub struct Messages {
    kernel: String,
    geometry: Geometry,
    messages: Vec<Message>,
    locations: Vec<Location>,
}

impl Messages {
    /// Those of a kernel as it will run: passes add messages.
    pub fn of(lowered: &Kernel) -> Self {
        Self {
            kernel: lowered.name.clone(),
            geometry: lowered.geometry,
            messages: lowered.messages.clone(),
            locations: lowered.locations.clone(),
        }
    }

    /// For a kernel that reports nothing.
    pub fn none(kernel: &str) -> Self {
        Self::of(&Kernel::new(kernel, Geometry::linear(1)))
    }

    pub fn kernel(&self) -> &str {
        &self.kernel
    }

    pub fn fault(&self, raw: &RawFault) -> Error {
        let known = self.messages.get(raw.message as usize);
        let Some((message, kind)) = known.and_then(|known| Some((known, known.fault?))) else {
            let text = format!("kernel `{}` left a damaged fault record: {raw:?}", self.kernel);
            return Error::new(ErrorKind::Internal, text);
        };
        let location = self.locations.get(message.span.index()).cloned().unwrap_or_default();
        let size = self.geometry.group_threads();
        let (group, local_index) = match message.thread(&raw.values) {
            Some(thread) => ([thread / size, 0, 0], thread % size),
            None => (raw.group, raw.local_index),
        };
        Error::from(Finding {
            kernel: self.kernel.clone(),
            geometry: self.geometry,
            kind: kind.into(),
            message: message.render(&raw.values),
            sites: vec![(location, group, local_index)],
            help: Vec::new(),
        })
    }

    pub fn print(&self, raw: &RawPrint) -> String {
        let message = self.messages.get(raw.message as usize);
        message.map(|message| message.render(&raw.values)).unwrap_or_default()
    }
}
