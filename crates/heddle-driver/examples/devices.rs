//! Lists the libraries and devices, reads each device's sensors, and copies between devices.

use heddle_driver::{Device, Limit, Report, Result};

pub fn main() -> Result<()> {
    print!("{}", Report::gather());
    let devices = Device::all()?;
    for &device in &devices {
        let context = device.context()?;
        assert_eq!(device.properties()?.warp_size, 32);
        let memory = context.memory_info()?;
        assert!(0 < memory.free && memory.free <= device.total_memory()?);

        context.set_limit(Limit::StackSize, 2048)?;
        assert!(context.limit(Limit::StackSize)? >= 2048);

        #[cfg(feature = "nvml")]
        match device.readings() {
            Ok(now) => assert!(now.clock_mhz > Some(0) && now.temperature_celsius < Some(120)),
            Err(error) => println!("skipped: a GPU's sensors: {error}"),
        }
    }

    let [first, second, ..] = devices[..] else {
        println!("skipped: copies between devices need a second GPU");
        return Ok(());
    };
    let (here, there) = (first.context()?, second.context()?);
    if first.can_access_peer(second)? {
        here.enable_peer_access(&there)?;
    }
    let stream = here.new_stream()?;
    let (from, mut to) = (stream.upload(&[1, 2, 3])?, there.new_stream()?.zeros::<i32>(3)?);
    stream.copy(&mut to, &from)?;
    assert_eq!(to.to_vec()?, [1, 2, 3]);
    Ok(())
}
