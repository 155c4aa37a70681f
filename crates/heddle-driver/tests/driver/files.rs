//! Files, with cuFile absent and failing.

use crate::{on_stand_in, on_stand_in_with, refused};
use heddle_driver::*;
use heddle_standin::Calls;

#[test]
fn without_cufile_transfers_are_staged() {
    on_stand_in_with(&[("HEDDLE_CUFILE", "/nowhere/libcufile.so.0".as_ref())], |_| {
        let (context, directory) = (Context::new(0)?, tempfile::tempdir().unwrap());
        let (stream, path) = (context.new_stream()?, directory.path().join("data"));
        refused(context.open_file(&path), "data: No such file");
        refused(context.open_file(&directory), "not a regular file");

        std::fs::write(&path, [1, 2, 3, 4]).unwrap();
        let (file, mut x) = (context.open_file(&path)?, stream.zeros::<u8>(3)?);
        assert!(matches!(file.why_staged(), Some(Error::MissingLibrary { .. })));
        stream.read_file(&mut x, &file, 1)?;
        stream.read_file(x.slice_mut(..0)?, &file, 4)?;
        assert_eq!(x.to_vec()?, [2, 3, 4]);
        refused(stream.read_file(&mut x, &file, u64::MAX), "go past the 4 bytes");
        refused(stream.write_file(&x, &file, 0), "writing ");
        refused(Graph::capture(&context, |s| s.read_file(&mut x, &file, 0)), "cannot be captured");
        Ok(())
    });
}

#[test]
fn a_transfer_that_cufile_abandons_is_finished_by_staging() {
    on_stand_in(|control| {
        let (context, path) = (Context::new(0)?, tempfile::NamedTempFile::new().unwrap());
        let (stream, data) = (context.new_stream()?, Vec::from_iter(0..1u32 << 20));
        let file = context.open_file_with(&path, FileOptions::new().write(true))?;
        stream.write_file(&stream.upload(&data)?, &file, 0)?;
        assert!(file.why_staged().is_none());

        let mut copy = stream.zeros::<u32>(data.len())?;
        control.fail(Calls::Named("cuFileRead"), 2, 1);
        stream.read_file(&mut copy, &file, 0)?;
        assert!(copy.to_vec()? == data);
        assert_eq!(file.why_staged().unwrap().to_string(), "cuFileRead failed: status 5001");
        Ok(())
    });
}
