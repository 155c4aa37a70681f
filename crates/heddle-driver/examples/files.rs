//! Writes device memory to a file and reads it back, through cuFile and through pinned memory.

use heddle_driver::{Context, FileOptions};

pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = Context::new(0)?;
    let stream = context.new_stream()?;
    let data: Vec<u32> = (0..(5 << 20) + 1).collect();
    let (source, path) = (stream.upload(&data)?, tempfile::NamedTempFile::new()?);

    for staged in [false, true] {
        let options = FileOptions::new().write(true).truncate(true).staged(staged);
        let file = context.open_file_with(&path, options)?;
        stream.write_file(&source, &file, 5)?;
        assert!(std::fs::read(&path)?[5..] == *bytemuck::cast_slice(&data));

        let mut copy = stream.zeros::<u32>(data.len() - 1)?;
        stream.read_file(&mut copy, &file, 9)?;
        assert!(copy.to_vec()? == data[1..]);
        println!("refused: {}", stream.read_file(&mut copy, &file, 10).unwrap_err());
        if let (false, Some(why)) = (staged, file.why_staged()) {
            println!("skipped: GPUDirect Storage: {why}");
        }
    }
    Ok(())
}
