//! Moving files to and from device memory.

#[cfg(target_os = "linux")]
mod direct;

/// cuFile exists only on Linux.
#[cfg(not(target_os = "linux"))]
mod direct {
    use crate::{Context, Result, memory::Direction};

    #[derive(Debug)]
    pub enum Direct {}

    impl Direct {
        pub fn open(_: &Context, _: &std::path::Path, _: &std::fs::OpenOptions) -> Result<Self> {
            Err(crate::Error::Unsupported("cuFile exists only on Linux".into()))
        }

        pub unsafe fn transfer(&self, _: Direction, _: u64, _: u64, _: usize) -> Result<()> {
            match *self {}
        }
    }
}

use crate::error::{invalid, io};
use crate::memory::{Direction, Use};
use crate::{Context, Error, Result, Slice, SliceMut, Stream};
use bytemuck::Pod;
use direct::Direct;
use std::fs::{File, OpenOptions};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// A file that streams [read](Stream::read_file) and [write](Stream::write_file).
///
/// Transfers go through cuFile (GPUDirect Storage). Where that is absent, or refuses the file or a
/// transfer, they go through pinned memory on several threads, with the same result.
#[derive(Debug)]
pub struct DeviceFile {
    path: PathBuf,
    file: File,
    direct: Result<Direct>,
    /// The first transfer that cuFile failed. It is not tried again.
    direct_failure: OnceLock<Error>,
}

/// How to open a [`DeviceFile`].
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct FileOptions {
    write: bool,
    truncate: bool,
    staged: bool,
}

impl FileOptions {
    /// For reading, through cuFile if possible.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the file can be written too. It is then created if it does not exist.
    pub fn write(self, write: bool) -> Self {
        Self { write, ..self }
    }

    /// Whether a file that is opened for writing is emptied.
    pub fn truncate(self, truncate: bool) -> Self {
        Self { truncate, ..self }
    }

    /// Whether to leave cuFile alone. Staging reads through the page cache, which cuFile bypasses.
    pub fn staged(self, staged: bool) -> Self {
        Self { staged, ..self }
    }
}

impl Context {
    /// Opens a file for reading.
    pub fn open_file(&self, path: impl AsRef<Path>) -> Result<DeviceFile> {
        self.open_file_with(path, FileOptions::new())
    }

    /// Opens a file with options.
    pub fn open_file_with(
        &self,
        path: impl AsRef<Path>,
        FileOptions { write, truncate, staged }: FileOptions,
    ) -> Result<DeviceFile> {
        let path = path.as_ref();
        // Opening a pipe could wait for ever.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(invalid!("{} is not a regular file", path.display()));
        }
        let mut access = OpenOptions::new();
        access.read(true).write(write);
        let file = access.clone().create(write).truncate(truncate).open(path);
        let file = file.map_err(io("opening", path))?;
        let direct = match staged {
            true => Err(invalid!("staging was asked for")),
            false => Direct::open(self, path, &access),
        };
        Ok(DeviceFile { path: path.into(), file, direct, direct_failure: OnceLock::new() })
    }
}

impl DeviceFile {
    /// The file itself.
    pub fn as_file(&self) -> &File {
        &self.file
    }

    /// The file's size in bytes.
    pub fn size(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(io("measuring", &self.path))?.len())
    }

    /// Why transfers go through pinned memory, or `None` while they go through cuFile.
    pub fn why_staged(&self) -> Option<&Error> {
        self.direct.as_ref().err().or(self.direct_failure.get())
    }

    fn transfer(
        &self,
        stream: &Stream,
        direction: Direction,
        offset: u64,
        part: Slice<'_, u8>,
        memory: Use<'_>,
    ) -> Result<()> {
        stream.refuse_capture("reading or writing a file")?;
        let (address, bytes, path) = (part.as_raw(), part.len(), self.path.display());
        let limit = if direction == Direction::ToDevice { self.size()? } else { i64::MAX as u64 };
        if offset.checked_add(bytes as u64).is_none_or(|end| end > limit) {
            return Err(invalid!("{bytes} bytes at {offset} go past the {limit} bytes of {path}"));
        }
        stream.enqueue([memory].into_iter(), || {
            if let (Ok(direct), None) = (&self.direct, self.direct_failure.get()) {
                // cuFile's calls know no stream.
                stream.sync()?;
                // SAFETY: the range is the slice's, and earlier work on it has ended.
                let moved = || unsafe { direct.transfer(direction, offset, address, bytes) };
                match part.context().with_current(moved)? {
                    Ok(()) => return Ok(()),
                    Err(error) => drop(self.direct_failure.set(error)),
                }
            }
            let host = |at, chunk: &mut [u8]| self.move_chunk(direction, offset + at as u64, chunk);
            // SAFETY: the range is the slice's, and `enqueue` keeps it alive and in order.
            unsafe { stream.stage(direction, address, bytes, &host) }
        })
    }

    fn move_chunk(&self, direction: Direction, mut at: u64, mut chunk: &mut [u8]) -> Result<()> {
        use std::io::ErrorKind::{Interrupted, UnexpectedEof};
        #[cfg(unix)]
        let (read, write) = {
            use std::os::unix::fs::FileExt;
            (File::read_at, File::write_at)
        };
        #[cfg(windows)]
        let (read, write) = {
            use std::os::windows::fs::FileExt;
            (File::seek_read, File::seek_write)
        };
        while !chunk.is_empty() {
            let (action, moved) = match direction {
                Direction::ToDevice => ("reading", read(&self.file, chunk, at)),
                Direction::ToHost => ("writing", write(&self.file, chunk, at)),
            };
            match moved {
                Ok(0) => return Err(io(action, &self.path)(UnexpectedEof.into())),
                Ok(bytes) => (at, chunk) = (at + bytes as u64, &mut chunk[bytes..]),
                Err(error) if error.kind() == Interrupted => {}
                Err(error) => return Err(io(action, &self.path)(error)),
            }
        }
        Ok(())
    }
}

impl Stream {
    /// Fills `to` from the file's bytes at `offset`, in stream order, and waits for that.
    pub fn read_file<'a, T: Pod>(
        &self,
        to: impl Into<SliceMut<'a, T>>,
        file: &DeviceFile,
        offset: u64,
    ) -> Result<()> {
        let to = to.into().reinterpret::<u8>()?;
        file.transfer(self, Direction::ToDevice, offset, to.as_slice(), to.writing())
    }

    /// Writes `from` to the file at `offset`, in stream order, and waits for that.
    pub fn write_file<'a, T: Pod>(
        &self,
        from: impl Into<Slice<'a, T>>,
        file: &DeviceFile,
        offset: u64,
    ) -> Result<()> {
        let from = from.into().reinterpret::<u8>()?;
        file.transfer(self, Direction::ToHost, offset, from, from.reading())
    }
}
