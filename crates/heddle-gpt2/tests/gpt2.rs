//! The published model and a tiny one against transformers, and bad files.

use std::fs;
use std::path::Path;

use heddle::{Device, ErrorKind};
use heddle_gpt2::{Generator, Model};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

/// greedy_tokens.py prints the expected tokens.
#[test]
#[ignore = "it downloads 550 MB"]
#[cfg(feature = "command")]
fn greedy_tokens_equal_those_of_transformers() {
    let lines: Vec<_> = include_str!("greedy_tokens.txt").lines().collect();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_heddle-gpt2"));
    let output = command.arg("--ids").args(lines.iter().step_by(2)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let expected: Vec<_> = lines.iter().copied().skip(1).step_by(2).collect();
    assert_eq!(expected.len(), 3);
    assert_eq!(Vec::from_iter(String::from_utf8_lossy(&output.stdout).lines()), expected);
}

/// One layer of width 16, with 41 tokens and 12 positions.
fn write_tiny_model(folder: &Path) {
    let config =
        r#"{"vocab_size": 41, "n_positions": 12, "n_embd": 16, "n_head": 2, "n_layer": 1}"#;
    fs::write(folder.join("config.json"), config).unwrap();
    let mut shapes =
        vec![("wte.weight".to_owned(), vec![41, 16]), ("wpe.weight".to_owned(), vec![12, 16])];
    let norms = ["ln_f", "h.0.ln_1", "h.0.ln_2"].map(|name| (name, vec![16]));
    let attention = [("h.0.attn.c_attn", vec![16, 48]), ("h.0.attn.c_proj", vec![16, 16])];
    let mlp = [("h.0.mlp.c_fc", vec![16, 64]), ("h.0.mlp.c_proj", vec![64, 16])];
    for (name, shape) in norms.into_iter().chain(attention).chain(mlp) {
        shapes.push((format!("{name}.bias"), shape[shape.len() - 1..].to_vec()));
        shapes.push((format!("{name}.weight"), shape));
    }
    let mut numbers = (1u64..).map(|n| (n.pow(3) % 10_007) as f32 / 10_007.0 - 0.5);
    let tensors = shapes.into_iter().map(|(name, shape)| {
        let size = if name.ends_with("bias") { 0.1 } else { 2.0 };
        let items = Vec::from_iter(numbers.by_ref().take(shape.iter().product()).map(|x| size * x));
        (name, TensorView::new(Dtype::F32, shape, bytemuck::cast_slice(items.leak())).unwrap())
    });
    fs::write(folder.join("model.safetensors"), safetensors::serialize(tensors, None).unwrap())
        .unwrap();
}

#[test]
fn every_device_gives_the_tokens_of_transformers_for_a_tiny_model() -> anyhow::Result<()> {
    let (folder, text) = (tempfile::tempdir()?, [40, 30, 6, 39, 35, 6, 30, 14, 9, 19, 14, 14]);
    write_tiny_model(folder.path());
    for name in Device::names() {
        let device = match Device::open(&name) {
            // `cargo xtask test` names what a machine lacks.
            Err(error) if error.kind() == ErrorKind::Unavailable => continue,
            opened => opened?,
        };
        let model = Model::load(&device, folder.path())?;
        let mut generator = Generator::new(&model)?;
        assert_eq!(generator.generate(&text[..1], 11)?, text[1..], "on {name}");
        if name == "check" {
            // A prompt this long takes the tile kernels.
            assert_eq!(generator.generate(&text[..9], 3)?, text[9..]);
        }
    }
    Ok(())
}

#[test]
fn bad_files_and_prompts_are_named() -> anyhow::Result<()> {
    let (folder, device) = (tempfile::tempdir()?, Device::open("check")?);
    let load = || Model::load(&device, folder.path());
    let fails_with = |parts: &[&str]| {
        let error = format!("{:#}", load().err().expect("it must fail"));
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    };
    fails_with(&["cannot read", "config.json"]);

    write_tiny_model(folder.path());
    let model = load()?;
    let mut generator = Generator::new(&model)?;
    for (prompt, count, text) in
        [(&[][..], 1, "no tokens"), (&[41], 1, "token 41"), (&[1], 12, "12 positions")]
    {
        assert!(generator.generate(prompt, count).unwrap_err().to_string().contains(text));
    }

    let (config, weights) =
        (folder.path().join("config.json"), folder.path().join("model.safetensors"));
    fs::write(&config, fs::read_to_string(&config)?.replace("41", "42"))?;
    fails_with(&["wte.weight", "[41, 16]", "[42, 16]"]);
    let bytes = fs::read(&weights)?;
    for len in [bytes.len() - 1, 100, 0] {
        fs::write(&weights, &bytes[..len])?;
        fails_with(&["model.safetensors", "truncated"]);
    }
    fs::remove_file(weights)?;
    fails_with(&["cannot read", "model.safetensors"]);
    Ok(())
}
