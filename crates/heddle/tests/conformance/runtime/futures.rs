//! Opening, reading and waiting without blocking.

use heddle::Device;
use pollster::block_on;

use super::kernels::{add, divide};
use crate::harness::on_each_device;

/// An executor may move it between threads.
fn run<T>(future: impl Future<Output = T> + Send) -> T {
    block_on(future)
}

#[test]
fn futures_give_what_the_blocking_calls_do() {
    on_each_device(|device| {
        let device = &run(Device::open_async(device.name()))?;
        let (x, mut y) = (device.filled(1001, 3u32)?, device.filled(1001, 4u32)?);
        add(device, &x, &mut y)?;
        assert_eq!(run(y.to_vec_async())?, [7; 1001]);
        assert_eq!(run(y.reinterpret::<u8>()?.view(3..6)?.to_vec_async())?, [0, 7, 0]);
        assert_eq!(run(y.view(..0)?.to_vec_async())?, [0u32; 0]);

        divide(device, &device.zeros(1001)?, &mut y)?;
        assert!(run(device.stream().sync_async()).unwrap_err().fault().is_some());
        assert!(run(y.to_vec_async()).unwrap_err().fault().is_some());
        run(device.sync_async())
    });
}
