//! Allocates each kind of memory, and fills, copies and grows it.

use heddle_driver::{
    Advice, Context, DeviceMemory, ManagedMemory, PinnedMemory, PoolOptions, Processor, Result,
    Rows,
};

pub fn main() -> Result<()> {
    let context = Context::new(0)?;
    let stream = context.new_stream()?;

    // From pinned memory, through a pool and plain device memory, to managed memory.
    let pool = context.pool_with(PoolOptions::new())?;
    let mut pinned = stream.alloc_in::<u32, _>(&PinnedMemory, 6)?;
    let (mut pooled, mut plain) = (stream.alloc_in(&pool, 6)?, stream.alloc_in(&DeviceMemory, 6)?);
    let mut managed = stream.alloc_in(&ManagedMemory, 6)?;
    pinned.host_mut()?.copy_from_slice(&[1, 2, 3, 4, 5, 6]);
    stream.copy(&mut pooled, &pinned)?;
    stream.copy(&mut plain, &pooled)?;
    managed.advise(Advice::PreferredLocation(Some(Processor::Device(context.device()))))?;
    stream.copy(&mut managed, &plain)?;
    stream.prefetch(&managed, Processor::Host)?;
    assert_eq!(*managed.host()?, [1, 2, 3, 4, 5, 6]);
    assert!(stream.prefetch(&pinned, Processor::Host).is_err());
    assert!(pool.usage()?.used >= 24);
    drop(pooled);
    stream.sync()?;
    pool.trim(0)?;
    assert_eq!(pool.usage()?.used, 0);

    // The last two columns of a 2 x 3 matrix.
    let mut corner = stream.zeros::<u32>(4)?;
    let rows = Rows { count: 2, width: 2, to_pitch: 2, from_pitch: 3 };
    stream.copy_2d(&mut corner, plain.slice(1..)?, rows)?;
    assert_eq!(corner.to_vec()?, [2, 3, 5, 6]);

    let mut triples = stream.alloc::<[u8; 3]>(1001)?;
    stream.fill(&mut triples, [7, 8, 9])?;
    assert!(triples.to_vec()? == [[7, 8, 9]; 1001]);

    // Large copies are staged on several threads.
    let data: Vec<u64> = (0..(5 << 20) + 3).collect();
    assert!(stream.upload(&data)?.to_vec()? == data);

    let error = stream.alloc::<u8>(1 << 46).unwrap_err();
    assert!(error.is_out_of_memory(), "{error}");

    let mut log = stream.growable::<u32>(1 << 32)?;
    log.grow(3)?;
    stream.write(&mut log, &[1, 2, 3])?;
    let address = log.as_raw();
    log.grow(1 << 20)?;
    stream.fill(log.as_slice_mut().slice(3..)?, 4)?;
    let all = log.to_vec()?;
    assert_eq!((log.as_raw(), &all[..4], all.last()), (address, &[1, 2, 3, 4][..], Some(&4)));
    Ok(())
}
