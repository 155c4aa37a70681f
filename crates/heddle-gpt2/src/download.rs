//! Fetches the published model.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const MODEL: &str = "openai-community/gpt2";

/// The folder that holds GPT-2 small, under the user's cache. Files that it lacks are fetched with
/// `curl`, from Hugging Face or from `HF_ENDPOINT`.
pub fn download() -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = cache.context("there is no home folder for the model")?.join("heddle-gpt2");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let hub = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    for name in ["config.json", "tokenizer.json", "model.safetensors"] {
        if folder.join(name).exists() {
            continue;
        }
        let url = format!("{hub}/{MODEL}/resolve/main/{name}");
        eprintln!("Downloading {url}");
        // A download that is cut short never gets the file's own name.
        let partial = folder.join(format!("{name}.{}.partial", std::process::id()));
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--location", "--silent", "--show-error", "--connect-timeout", "30"]);
        let status = curl.arg("--output").arg(&partial).args(["--url", &url]).status();
        let is_whole = status.context("cannot run `curl` to download the model")?.success();
        if !is_whole && partial.exists() {
            fs::remove_file(&partial)?;
        }
        ensure!(is_whole, "cannot download {url}");
        fs::rename(partial, folder.join(name))?;
    }
    Ok(folder)
}
