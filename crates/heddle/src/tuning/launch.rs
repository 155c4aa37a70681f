//! The launch of a kernel with tuned parameters, as a subject of the tuner.

use std::fmt::Write;
use std::ops::Bound;
use std::thread;

use heddle_ir::{Kernel, MemoryId, Op, Param, TileOp};
use heddle_runtime::shipped::fingerprint;
use heddle_runtime::{Arg, KernelCache, Slice, SliceMut};

use super::dispatch::{Subject, Words};
use super::scratch::{Contents, Output};
use super::search::Contest;
use crate::arguments::{Arguments, Constants, Key};
use crate::call::Call;
use crate::tuned::{DEFAULTS, Parameter, Picks, Tuned};
use crate::{Grid, Result, Stream};

/// The most configurations that are traced for a kernel's version.
const MAX_TRACED: usize = 24;

struct Launch<'l, 'a> {
    list: &'l mut Arguments<'a>,
    tuned: &'l Tuned<'l>,
    call: Call<'l>,
    type_name: fn() -> &'static str,
}

#[inline]
pub(crate) fn launch(
    list: &mut Arguments,
    on: &Stream,
    tuned: &Tuned,
    call: Call,
    type_name: fn() -> &'static str,
) -> Result<()> {
    let mut launch = Launch { list, tuned, call, type_name };
    let mut words = Words::new();
    let grid = launch.variant(&mut words);
    tuned.site.launch(on, &mut launch, (call.type_id, grid), &mut words)
}

impl Launch<'_, '_> {
    /// Adds what must match exactly, and gives the kind of its grid.
    #[inline]
    fn variant(&self, words: &mut Words) -> Grid {
        self.list.key.iter().for_each(|&word| words.push(word));
        let grid = (self.tuned.apply)(DEFAULTS, &mut Constants::new(words, self.list.args.len()));
        words.push(self.tuned.pinned);
        words.push(self.alignment());
        grid.kind()
    }

    /// A bit for each buffer that starts off a multiple of 16 bytes, and one for each regular tensor.
    #[inline]
    fn alignment(&self) -> u64 {
        let buffers = self.list.args.iter().filter_map(Arg::slice);
        let odd = buffers.fold(0, |bits: u32, it| bits << 1 | u32::from(it.address() % 16 != 0));
        let regular =
            self.list.regular().iter().fold(0, |bits, it| bits | 1 << (it.position() % 32));
        u64::from(odd) << 32 | regular
    }

    fn configured(&self, picks: &Picks) -> (Key, Grid) {
        let mut key = self.list.key.clone();
        let grid = (self.tuned.apply)(picks, &mut Constants::new(&mut key, self.list.args.len()));
        (key, grid)
    }

    /// The same for all sizes and alignments.
    fn traced(&self, on: &Stream, picks: &Picks) -> Result<Kernel> {
        let ((key, grid), args) = (self.configured(picks), &self.list.args);
        let mut geometry = on.raw.geometry(self.call.entry.name, grid.kind(), args)?;
        (geometry.small, geometry.aligned) = (true, true);
        self.call.checked().trace(args, &key, &on.raw.device().info().target, geometry)
    }
}

impl Subject for Launch<'_, '_> {
    fn name(&self) -> &'static str {
        self.call.entry.name
    }

    #[inline]
    fn sizes(&self) -> &[usize] {
        self.list.sizes.as_deref().unwrap_or_default()
    }

    #[inline]
    fn allows(&self, picks: &Picks) -> bool {
        (self.tuned.allows)(picks)
    }

    #[inline]
    fn launch(&mut self, on: &Stream, picks: &Picks) -> Result<()> {
        self.list.launch_picks(on, self.tuned, self.call, picks)
    }

    fn parameters(&self) -> Vec<Parameter> {
        self.tuned.free_parameters()
    }

    /// The version covers the kernel's text, and the functions that it calls: with the defaults,
    /// and with each other value alone. Their lines may move.
    fn identity(&self, on: &Stream) -> (String, String) {
        let parameters = self.parameters();
        let changes = (1..MAX_TRACED as u32)
            .flat_map(|pick| (0..parameters.len()).map(move |nth| (nth, pick)));
        let changes = changes.filter(|&(nth, pick)| (pick as usize) < parameters[nth].labels.len());
        let mut text = format!("{} {}", env!("CARGO_PKG_VERSION"), self.tuned.text);
        for (nth, pick) in [(0, 0)].into_iter().chain(changes).take(MAX_TRACED) {
            let mut picks = vec![0; parameters.len()];
            picks[nth] = pick;
            let code = self.traced(on, &picks).map(|it| it.to_string()).unwrap_or_default();
            code.lines().for_each(|line| text += line.rsplit_once(" @").map_or(line, |it| it.0));
        }

        // Such as `app::_::<impl app::_::__Pinned>::__launch<f32>::{{closure}}`.
        let path = (self.type_name)();
        let generics =
            path.rsplit_once("::__launch").map_or("", |it| it.1.trim_end_matches("::{{closure}}"));
        let module = path.split("::_::").next().unwrap_or(path);
        let (key, grid) = self.configured(DEFAULTS);
        let constants = format!("{key:?} {:?} {}", grid.kind(), self.tuned.pinned);
        let mut variant = format!("{module}::{}{generics}", self.name());
        let _ = write!(variant, " alignment {:x}", self.alignment());
        let _ = write!(variant, " constants {:08x}", fingerprint(constants.as_bytes()) as u32);
        (format!("{:016x}", fingerprint(text.as_bytes()) as u64), variant)
    }

    fn contest(&self, on: &Stream, reference: &Picks) -> Result<Box<dyn Contest + '_>> {
        let kernel = self.traced(on, reference)?;
        Ok(Box::new(Trials { launch: self, kernel, cache: KernelCache::new() }))
    }
}

struct Trials<'t, 'l, 'a> {
    launch: &'t Launch<'l, 'a>,
    /// The reference's.
    kernel: Kernel,
    /// So that the losers' code is freed.
    cache: KernelCache,
}

impl Trials<'_, '_, '_> {
    /// A candidate must not go out of range, whatever the caller vouches for the reference.
    fn call(&self) -> Call<'_> {
        Call { cache: &self.cache, ..self.launch.call.checked() }
    }

    fn buffers(&self) -> impl Iterator<Item = (MemoryId, &Arg<'_>)> {
        let pairs = self.kernel.params.iter().zip(&self.launch.list.args);
        pairs.filter_map(
            |(param, arg)| if let Param::Buffer(id) = *param { Some((id, arg)) } else { None },
        )
    }

    fn reads(&self, buffer: MemoryId) -> bool {
        self.kernel.body.any(&|inst| match inst.op {
            Op::Load(id) | Op::Atomic(_, id) | Op::Tile(TileOp::Request(id, _)) => id == buffer,
            // It could reach any.
            Op::Hardware(_) | Op::Asm(_) => true,
            _ => false,
        })
    }

    fn contents(&self, buffer: MemoryId) -> Contents {
        let mut types = vec![self.kernel[buffer].ty];
        self.kernel.body.walk(&mut |inst| {
            if matches!(inst.op, Op::Store(id) | Op::Atomic(_, id) if id == buffer) {
                types.extend(inst.args[1..].iter().map(|&value| self.kernel.ty(value)));
            }
        });
        Contents::of(&types)
    }
}

impl Contest for Trials<'_, '_, '_> {
    fn outputs(&self) -> Vec<Output<'_>> {
        let outputs = self.buffers().filter_map(|(id, arg)| {
            let Arg::BufferMut(slice) = arg else { return None };
            let (name, original) = (self.kernel[id].name.clone(), slice.as_slice());
            Some(Output { name, original, is_read: self.reads(id), contents: self.contents(id) })
        });
        outputs.collect()
    }

    fn is_blank(&self) -> Result<bool> {
        let read = self.buffers().filter(|(id, _)| self.reads(*id));
        let inputs: Vec<_> = read.filter_map(|(_, arg)| arg.slice()).collect();
        for input in &inputs {
            if !is_all_zeros(**input)? {
                return Ok(false);
            }
        }
        Ok(!inputs.is_empty())
    }

    fn prepare(&self, on: &Stream, batch: &[Vec<u32>]) -> Vec<Result<()>> {
        let (call, args, regular) =
            (self.call(), &self.launch.list.args[..], self.launch.list.regular());
        thread::scope(|scope| {
            let start = |picks: &Vec<u32>| {
                let (mut key, grid) = self.launch.configured(picks);
                scope.spawn(move || {
                    call.submit(args, &mut key, regular, grid, |it| on.raw.prepare(it))
                })
            };
            let threads: Vec<_> = batch.iter().map(start).collect();
            threads
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|it| std::panic::resume_unwind(it)))
                .collect()
        })
    }

    fn run(&self, on: &Stream, picks: &Picks, outputs: Vec<SliceMut>) -> Result<()> {
        let (mut outputs, list) = (outputs.into_iter(), &*self.launch.list);
        let args = list.args.iter().filter_map(|arg| match *arg {
            Arg::Scalar(bits) => Some(Arg::Scalar(bits)),
            Arg::Buffer(slice) => Some(Arg::Buffer(slice)),
            Arg::BufferMut(_) => outputs.next().map(Arg::BufferMut),
        });
        let (args, (mut key, grid)) = (args.collect::<Vec<_>>(), self.launch.configured(picks));
        self.call().submit(&args, &mut key, list.regular(), grid, |launch| on.raw.launch(launch))
    }
}

fn is_all_zeros(slice: Slice) -> Result<bool> {
    const CHUNK: usize = 1 << 20;
    let bytes = slice.cast(1, 1)?;
    for start in (0..bytes.len()).step_by(CHUNK) {
        let range = (Bound::Included(start), Bound::Excluded(bytes.len().min(start + CHUNK)));
        if bytes.narrow(range)?.to_vec::<u8>()?.iter().any(|&byte| byte != 0) {
            return Ok(false);
        }
    }
    Ok(true)
}
