//! Caches of keys and values.

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use crate::layout::{Layout, require};
use crate::map::Item;
use crate::team::Scale;
use crate::walk::Walk;

/// Writes the `new` keys or values of each batch to the last positions within its length.
///
/// Both tensors are `[batch, heads, length, width]`. `lengths` counts the new positions too, as
/// [`Attention::lengths`](crate::Attention::lengths) does. One that does not fit is a fault.
///
/// ```
/// let device = heddle::Device::best()?;
/// let (mut cache, new) = (device.upload(&[7.0f32, 0.0, 0.0])?, device.upload(&[8.0])?);
/// let lengths = device.upload(&[2])?; // One old position, and the new one.
/// let (new, room) = (new.tensor([1, 1, 1, 1])?, &mut cache.tensor_mut([1, 1, 3, 1])?);
/// heddle_ops::append_to_cache(&device, &new, &lengths.tensor([1])?, room)?;
/// assert_eq!(cache.to_vec()?, [7.0, 8.0, 0.0]);
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn append_to_cache<T: Item>(
    on: &impl AsStream,
    new: &TensorView<T, 4>,
    lengths: &TensorView<u32, 1>,
    cache: &mut TensorViewMut<T, 4>,
) -> Result<()> {
    let (on, op, shape, room) = (on.as_stream(), "append_to_cache", new.shape(), cache.shape());
    require!(
        shape[..2] == room[..2] && shape[2] <= room[2] && shape[3] == room[3],
        "{op}: items of shape {shape:?} do not fit a cache of shape {room:?}"
    );
    check_lengths(op, lengths, room)?;
    Layout::of_output(op, cache)?;
    if Layout::of(new).is_empty() {
        return Ok(());
    }
    let walk = Walk::new(&on.device(), shape);
    append::pin().launch_with(on, |it| walk.grid(shape, it.share), new, lengths, cache, walk)
}

pub fn check_lengths(op: &str, lengths: &TensorView<u32, 1>, cache: [usize; 4]) -> Result<()> {
    let shape = lengths.shape();
    require!(
        shape == [cache[0]],
        "{op}: lengths of shape {shape:?} do not match the batches of shape {cache:?}"
    );
    Ok(())
}

#[kernel]
#[tune(share: Scale = [Scale::Same, Scale::Half])]
fn append<T: Item>(
    new: &Tensor<T, 4>,
    lengths: &Tensor<u32, 1>,
    cache: &mut Tensor<T, 4>,
    #[comptime] walk: Walk,
) {
    let count = new.shape()[2];
    walk.over(new.shape(), share, |[batch, head, position, i]| {
        let length = lengths[[batch]] as usize;
        assert!(
            length >= count,
            "a length of {length} leaves out some of the {count} new positions"
        );
        cache[[batch, head, length - count + position, i]] = new[[batch, head, position, i]];
    });
}
