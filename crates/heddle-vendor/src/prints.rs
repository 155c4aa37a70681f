//! The host's side of prints.
//!
//! A launch that can print is waited for, so that each has the whole buffer to itself.

use std::sync::Arc;

use heddle_compile::print::cuda::PRINT_WORDS;
use heddle_runtime::backend::{Address, Memory, Report};
use heddle_runtime::{RawPrint, Result};

use crate::Driver;
use crate::memory::Allocation;

const WORD: usize = size_of::<u64>();

/// A count, and then the prints.
pub struct PrintBuffer<D: Driver>(Allocation<D>);

impl<D: Driver> PrintBuffer<D> {
    pub fn new(driver: &Arc<D>) -> Result<Self> {
        Allocation::new(driver, (1 + PRINT_WORDS) * WORD).map(Self)
    }

    /// Runs `launch` with the buffer's address, and gives what it printed, `stride` words at a time.
    pub fn capture(
        &mut self,
        stream: &D::Stream,
        stride: usize,
        launch: impl FnOnce(Address) -> Result<()>,
    ) -> Result<Vec<Report>> {
        let start = self.0.address();
        let read = |from: Address, count: usize| {
            let mut words = vec![0u64; count];
            // SAFETY: both calls below stay within the buffer, and the copy is waited for.
            unsafe { D::download(stream, from, words.as_mut_ptr().cast(), count * WORD) }?;
            Result::<_>::Ok(words)
        };
        // SAFETY: the count is the buffer's first word, and its last launch has ended.
        unsafe { D::fill(stream, start, &[0], WORD) }?;
        launch(start)?;

        let count = read(start, 1)?[0];
        let kept = count.min((PRINT_WORDS / stride) as u64);
        let words = read(start + WORD as u64, kept as usize * stride)?;
        let print =
            |words: &[u64]| RawPrint { message: words[0] as u32, values: words[1..].into() };
        let lost = (count > kept).then(|| Report::PrintsLost(count - kept));
        Ok(words.chunks(stride).map(print).map(Report::Print).chain(lost).collect())
    }
}
