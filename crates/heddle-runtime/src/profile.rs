//! The device's time, by kernel.

use std::collections::VecDeque;
use std::fmt::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::backend::Marker;
use crate::buffer::invalid;
use crate::{Device, Result, Stream};

/// With this many commands waiting for their times, those that have ended give up their markers.
const MAX_PENDING: usize = 1024;

/// How long each launch, fill and copy took on the device. `Display` prints a table of
/// [`Profile::rows`].
#[derive(Clone, Debug)]
pub struct Profile {
    device: String,
    /// By their start.
    spans: Vec<Span>,
}

/// The runs of one kernel. Transfers have names in brackets, such as `[read]`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileRow {
    /// The kernel's name.
    pub name: String,
    /// How often it ran.
    pub calls: u64,
    /// The time of all its runs.
    pub total: Duration,
    /// Its shortest run.
    pub min: Duration,
    /// Its longest run.
    pub max: Duration,
}

#[derive(Clone, Debug)]
struct Span {
    name: String,
    /// `None` for a transfer by the host.
    stream: Option<usize>,
    start: Duration,
    length: Duration,
}

#[derive(Default)]
pub(crate) struct Profiler {
    on: AtomicBool,
    log: Mutex<Option<Log>>,
}

struct Log {
    /// One moment, by the device's clock and the host's.
    origin: (Arc<dyn Marker>, Instant),
    pending: VecDeque<Pending>,
    spans: Vec<Span>,
}

/// A command whose time is not yet known.
struct Pending {
    name: String,
    stream: usize,
    start: Arc<dyn Marker>,
    end: Arc<dyn Marker>,
}

impl Profiler {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.on.load(Ordering::Relaxed)
    }

    fn stop(&self) -> Option<Log> {
        let mut log = self.log.lock();
        self.on.store(false, Ordering::Relaxed);
        log.take()
    }
}

impl Log {
    /// Takes the times of commands that have ended, or waits for all.
    fn resolve(&mut self, wait: bool) -> Result<()> {
        while let Some(Pending { name, stream, start, end }) = self.pending.front_mut() {
            if wait {
                end.wait()?;
            } else if !end.is_reached()? {
                break;
            }
            let (length, start) = (end.since(&**start)?, start.since(&*self.origin.0)?);
            self.spans.push(Span {
                name: std::mem::take(name),
                stream: Some(*stream),
                start,
                length,
            });
            self.pending.pop_front();
        }
        Ok(())
    }
}

impl Stream {
    /// Has `send` queue a command, between two markers if a profile is being taken. The caller has
    /// the track's turn.
    #[inline]
    pub(crate) fn profiled<'a>(
        &self,
        name: impl FnOnce() -> &'a str,
        send: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let profiler = &self.device.0.profiler;
        if !profiler.is_on() {
            return send();
        }
        let start = self.track.queue.mark(true)?;
        send()?;
        // The command is queued, so this must not fail now. A broken device fails the profile.
        if let (Ok(end), Some(log)) = (self.track.queue.mark(true), &mut *profiler.log.lock()) {
            log.pending.push_back(Pending {
                name: name().into(),
                stream: self.track.index,
                start,
                end,
            });
            if log.pending.len() >= MAX_PENDING {
                let _ = log.resolve(false);
            }
        }
        Ok(())
    }
}

impl Device {
    /// Runs a transfer by the host, and times it if a profile is being taken.
    pub(crate) fn profiled(&self, name: &str, transfer: impl FnOnce() -> Result<()>) -> Result<()> {
        let started = self.0.profiler.is_on().then(Instant::now);
        transfer()?;
        if let Some(started) = started
            && let Some(log) = &mut *self.0.profiler.log.lock()
        {
            let (start, length) =
                (started.saturating_duration_since(log.origin.1), started.elapsed());
            log.spans.push(Span { name: name.into(), stream: None, start, length });
        }
        Ok(())
    }

    /// Times what `work` queues through this handle.
    pub fn profile(&self, work: impl FnOnce() -> Result<()>) -> Result<Profile> {
        struct Stop<'a>(&'a Profiler);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                self.0.stop();
            }
        }

        let (profiler, track) = (&self.0.profiler, self.context().default_track);
        if cfg!(target_family = "wasm") {
            return Err(invalid("a browser cannot wait for a profile".into()));
        }
        let origin = self.context().mark(track, &track.turn.lock(), true)?.marker;
        origin.wait()?;
        {
            let mut log = profiler.log.lock();
            if log.is_some() {
                return Err(invalid("this device is being profiled already".into()));
            }
            *log = Some(Log {
                origin: (origin, Instant::now()),
                pending: VecDeque::new(),
                spans: Vec::new(),
            });
            profiler.on.store(true, Ordering::Relaxed);
        }
        let stop = Stop(profiler);
        work()?;
        self.sync()?;
        std::mem::forget(stop);
        let mut log = profiler.stop().expect("only this call ends the profile");
        log.resolve(true)?;
        log.spans.sort_by_key(|span| span.start);
        Ok(Profile { device: self.context().name().into(), spans: log.spans })
    }
}

impl ProfileRow {
    /// The mean time of a run.
    pub fn mean(&self) -> Duration {
        self.total.div_f64(self.calls.max(1) as f64)
    }
}

impl Profile {
    /// One row for each kernel, the most costly first.
    pub fn rows(&self) -> Vec<ProfileRow> {
        let mut rows = FxHashMap::default();
        for &Span { ref name, length, .. } in &self.spans {
            let (calls, total) = Default::default();
            let new = || ProfileRow { name: name.clone(), calls, total, min: length, max: length };
            let row = rows.entry(name).or_insert_with(new);
            row.calls += 1;
            row.total += length;
            (row.min, row.max) = (row.min.min(length), row.max.max(length));
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.sort_by(|a, b| b.total.cmp(&a.total).then_with(|| a.name.cmp(&b.name)));
        rows
    }

    /// The timeline as JSON in Chrome's trace format, which Perfetto and `chrome://tracing` open.
    /// Each stream has a track, and so do transfers by the host.
    pub fn chrome_trace(&self) -> String {
        let track = |span: &Span| span.stream.map_or(0, |stream| stream + 1);
        let label = |what: &str, track: usize, name: &str| {
            let name = json_string(name);
            format!(
                r#"{{"ph":"M","name":"{what}_name","pid":1,"tid":{track},"args":{{"name":{name}}}}}"#
            )
        };
        let mut tracks: Vec<_> = self.spans.iter().map(track).collect();
        tracks.sort_unstable();
        tracks.dedup();
        let mut events = vec![label("process", 0, &self.device)];
        events.extend(tracks.into_iter().map(|track| match track {
            0 => label("thread", 0, "host transfers"),
            _ => label("thread", track, &format!("stream {}", track - 1)),
        }));
        events.extend(self.spans.iter().map(|span| {
            let [start, length] = [span.start, span.length].map(|time| time.as_secs_f64() * 1e6);
            let (name, track) = (json_string(&span.name), track(span));
            format!(r#"{{"ph":"X","name":{name},"pid":1,"tid":{track},"ts":{start:.3},"dur":{length:.3}}}"#)
        }));
        format!("{{\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
    }
}

/// A JSON library would add seconds to every user's build, for this alone.
fn json_string(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | ..' ' => drop(write!(quoted, "\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows();
        let width =
            rows.iter().map(|row| row.name.chars().count()).fold("kernel".len(), usize::max);
        let all = rows.iter().map(|row| row.total).sum::<Duration>().max(Duration::from_nanos(1));
        write!(
            f,
            "{:width$}    calls  share      total       mean        min        max",
            "kernel"
        )?;
        for row in rows {
            let share = 100.0 * row.total.div_duration_f64(all);
            write!(f, "\n{:width$} {:8} {share:5.1}%", row.name, row.calls)?;
            for time in [row.total, row.mean(), row.min, row.max] {
                write!(f, " {time:>10.2?}")?;
            }
        }
        Ok(())
    }
}
