//! NVRTC, behind the disk cache.

use std::path::PathBuf;

use heddle_driver::{Arch, CompileOptions, Format, Library, Program};
use heddle_ir::Target;
use heddle_runtime::{Result, disk_cache};

use crate::error::{from_driver, unavailable};

/// What NVRTC makes of the printer's source for `target`.
pub fn cubin(name: &str, text: &str, target: &Target) -> Result<Vec<u8>> {
    nvrtc(name, text, &Compiler::of(target)?.printed)
}

pub fn ptx(name: &str, text: &str, target: &Target) -> Result<String> {
    let bytes = nvrtc(name, text, &Compiler::of(target)?.printed.format(Format::Ptx))?;
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').into())
}

/// Compiles for one chip. It needs NVRTC, but no driver.
pub struct Compiler {
    printed: CompileOptions,
    hand_written: CompileOptions,
    /// Tells this build of NVRTC from any other.
    identity: String,
}

impl Compiler {
    pub fn new(arch: Arch) -> Result<Self> {
        let version = Library::Nvrtc.version().map_err(unavailable)?;
        let known = Program::supported_archs().map_err(unavailable)?;
        if !known.contains(&Arch::new(arch.major(), arch.minor())) {
            let age = if known.first().is_some_and(|&oldest| arch < oldest) {
                "an older"
            } else {
                "a newer"
            };
            return Err(unavailable(format!(
                "NVRTC {version} cannot compile for {arch}. Install {age} one, and name its folder in \
                 HEDDLE_CUDA_PATH"
            )));
        }

        let mut printed = CompileOptions::new(arch).option("--disable-warnings");
        if (version.major, version.minor) >= (12, 4) {
            // Leaving out the declarations of textures and the like saves a sixth of the time.
            printed = printed.option("--minimal");
        }
        if (version.major, version.minor) >= (12, 9) {
            // It would only copy Heddle's own cache.
            printed = printed.option("--no-cache");
        }
        let path = &Library::Nvrtc.location().map_err(unavailable)?.path;
        let headers = path.ancestors().skip(2).take(2).map(|root| root.join("include"));
        let hand_written = headers
            .filter(|folder: &PathBuf| folder.join("cuda_fp16.h").exists())
            .fold(CompileOptions::new(arch), CompileOptions::include_path);

        // The version leaves out the patch level.
        let file = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        Ok(Self { printed, hand_written, identity: format!("NVRTC {version} {file:?}") })
    }

    fn of(target: &Target) -> Result<Self> {
        Self::new(target.name().parse().map_err(from_driver)?)
    }

    /// The options for the printer's source.
    pub fn options(&self) -> &CompileOptions {
        &self.printed
    }

    pub(crate) fn printed(&self, name: &str, text: &str) -> Result<Vec<u8>> {
        self.compile(name, text, &self.printed)
    }

    pub(crate) fn hand_written(&self, name: &str, text: &str) -> Result<Vec<u8>> {
        if disk_cache::includes_own_files(text) {
            return nvrtc(name, text, &self.hand_written);
        }
        self.compile(name, text, &self.hand_written)
    }

    fn compile(&self, name: &str, text: &str, options: &CompileOptions) -> Result<Vec<u8>> {
        let driver = Library::Driver.version().map_err(from_driver)?.to_string();
        let key = [&self.identity, &driver, &format!("{options:?}"), text];
        disk_cache::get_or_build(&key, || nvrtc(name, text, options))
    }
}

fn nvrtc(name: &str, text: &str, options: &CompileOptions) -> Result<Vec<u8>> {
    let code = Program::new(text).name(format!("{name}.cu")).compile(options);
    Ok(code.map_err(from_driver)?.bytes().to_vec())
}
