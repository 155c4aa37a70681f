//! Tensors of more items than 32 bits count. The checker and WebGPU's bindings cannot hold them.

use heddle::Result;
use heddle::prelude::*;
use heddle_ops::*;

use crate::harness::*;

const LEN: usize = (1 << 32) + (1 << 16);

fn on_large_devices(test: impl Fn(&Device) -> Result<()>) {
    on_each_device(|device| {
        let is_small = ["check", "wgpu"].iter().any(|kind| device.name().starts_with(kind));
        if is_small { Ok(()) } else { test(device) }
    });
}

/// Ones, and then 9 and 0.
fn items(device: &Device) -> Result<Buffer<u8>> {
    let mut x = device.zeros(LEN)?;
    fill(device, 1, &mut x.tensor_mut([LEN])?)?;
    x.view_mut(LEN - 2..)?.write(&[9, 0])?;
    Ok(x)
}

fn last<T: Item>(buffer: &Buffer<T>, count: usize) -> Result<Vec<T>> {
    buffer.view(buffer.len() - count..)?.to_vec()
}

#[test]
fn a_sum_of_one_repeated_item() {
    on_large_devices(|device| {
        let (x, mut sum) = (device.upload(&[3u8])?, device.zeros::<u64>(1)?);
        reduce(device, Sum, &x.tensor([1])?.broadcast([LEN])?, 0, &mut sum.tensor_mut([1])?)?;
        assert_eq!(sum.to_vec()?, [3 * LEN as u64]);
        Ok(())
    });
}

#[device]
#[derive(Clone, Copy)]
struct IsNot(u8);

#[device]
impl Function<u8, bool> for IsNot {
    fn apply(&self, item: u8) -> bool {
        item != self.0
    }
}

#[test]
#[ignore = "it takes 13 GiB, and minutes on a CPU"]
fn operations_on_whole_buffers() {
    on_large_devices(|device| {
        let (mut x, mut y) = (items(device)?, device.zeros::<u8>(LEN)?);
        let (line, mut found) = (&x.tensor([LEN])?, device.zeros::<u64>(1)?);
        reduce(device, Sum, line, 0, &mut found.tensor_mut([1])?)?;
        assert_eq!(found.to_vec()?, [LEN as u64 + 7]);
        reduce(device, ArgMax, line, 0, &mut found.tensor_mut([1])?)?;
        assert_eq!(found.to_vec()?, [LEN as u64 - 2]);
        gather(device, line, 0, &found.tensor([1])?, &mut y.view_mut(..1)?.tensor_mut([1])?)?;
        assert_eq!(y.view(..1)?.to_vec()?, [9]);

        let (mut least, mut places) = (device.zeros::<u8>(2)?, device.zeros::<u64>(2)?);
        let (values, indices) = (&mut least.tensor_mut([2])?, &mut places.tensor_mut([2])?);
        top_k(device, Order::Ascending, line, 0, values, indices)?;
        assert_eq!((least.to_vec()?, places.to_vec()?), (vec![0, 1], vec![LEN as u64 - 1, 0]));
        histogram(device, Cast, line, &mut places.tensor_mut([2])?)?;
        assert_eq!(places.to_vec()?, [1, LEN as u64 - 2]);

        scan(device, Max, line, 0, &mut y.tensor_mut([LEN])?)?;
        assert_eq!(last(&y, 3)?, [1, 9, 9]);
        compact(
            device,
            IsNot(9),
            line,
            line,
            &mut y.tensor_mut([LEN])?,
            &mut found.tensor_mut([1])?,
        )?;
        assert_eq!((found.to_vec()?, last(&y, 3)?), (vec![LEN as u64 - 1], vec![1, 0, 9]));
        let [rows, cols] = [1 << 16, LEN >> 16];
        transpose(device, &x.tensor([rows, cols])?, &mut y.tensor_mut([cols, rows])?)?;
        assert_eq!((last(&y, 2)?, last(&y, rows + 1)?[0]), (vec![1, 0], 9));

        let generator = Philox::new(1);
        random(device, generator, Bernoulli::new(0.5)?, &mut y.tensor_mut([LEN])?)?;
        let words = generator.block(LEN as u64 / 4 - 1);
        assert_eq!(last(&y, 4)?, words.map(|word| u8::from(word < 1 << 31)));

        drop(y);
        sort(device, Order::Descending, &mut x.tensor_mut([LEN])?)?;
        assert_eq!((x.view(..2)?.to_vec()?, last(&x, 2)?), (vec![9, 1], vec![1, 0]));
        drop(x);

        let (rows, cols) = (LEN / 4096, 4096);
        let (ones, mut z) = (device.filled(cols, bf16::ONE)?, device.zeros::<bf16>(LEN)?);
        let ones = ones.tensor([1, cols])?;
        softmax(device, &ones.broadcast([rows, cols])?, 1, &mut z.tensor_mut([rows, cols])?)?;
        assert_eq!(last(&z, 1)?, [bf16::from_f32(1.0 / 4096.0)]);
        z.view_mut(LEN - 1..)?.fill(bf16::ONE)?;
        for n in [1, 16] {
            let (b, mut c) =
                (ones.permute([1, 0])?.broadcast([cols, n])?, device.zeros::<f32>(rows * n)?);
            matmul(device, &z.tensor([rows, cols])?, &b, &mut c.tensor_mut([rows, n])?)?;
            assert_eq!(last(&c, n + 1)?[..2], [1.0, 2.0 - 1.0 / 4096.0]);
        }
        Ok(())
    });
}
