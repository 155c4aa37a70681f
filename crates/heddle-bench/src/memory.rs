//! This process's memory, by Linux's account.

use std::fs;

use anyhow::{Context, Result};

/// In bytes.
pub fn resident() -> Result<f64> {
    status("VmRSS:")
}

fn status(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    Ok(line.with_context(|| format!("Linux reports no {field}"))?.trim().parse::<f64>()? * 1024.0)
}

/// Memory that earlier cases freed would otherwise be reused unseen.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` only returns free memory to the system.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// How far resident memory rises while `work` runs, where the system can tell.
pub fn rise(work: impl FnOnce() -> Result<()>) -> Result<Option<f64>> {
    trim();
    // Writing 5 resets the peak to the present size.
    if fs::write("/proc/self/clear_refs", "5").is_err() {
        return work().map(|()| None);
    }
    let before = resident()?;
    work()?;
    Ok(Some(status("VmHWM:")? - before))
}
