//! Layouts, DLPack and tensor maps.

use crate::{on_stand_in, refused};
use dlpark::ffi::*;
use heddle_driver::*;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[test]
fn layouts() -> Result<()> {
    let parts = |l: &Layout| (l.shape().to_vec(), l.strides().to_vec(), l.offset(), l.span());
    let cube = Layout::row_major(&[2, 3, 4])?;
    assert_eq!(
        parts(&cube.slice(1, 1..2)?.permute(&[2, 0, 1])?),
        (vec![4, 2, 1], vec![1, 12, 4], 4, 20)
    );
    assert!(cube.slice(0, 1..2)?.is_row_major() && !cube.slice(2, 0..3)?.is_row_major());
    let flipped = Layout::strided(&[3, 2], &[-2, 1])?;
    assert_eq!((flipped.offset(), flipped.span()), (4, 6));
    assert_eq!(parts(&flipped.slice(0, 1..3)?), (vec![2, 2], vec![-2, 1], 2, 4));
    assert_eq!([Layout::row_major(&[])?.span(), cube.slice(1, 3..3)?.span()], [1, 0]);

    refused(Layout::row_major(&[1 << 32, 1 << 32]), "too large");
    refused(Layout::strided(&[2, 2], &[isize::MIN, isize::MAX]), "too large");
    refused(Layout::strided(&[2], &[]), "cannot have the strides");
    refused(cube.permute(&[0, 0, 1]), "each of 3 axes once");
    refused(cube.slice(3, 0..0), "not within axis 3");
    refused(cube.slice(0, 0..3), "not within axis 0");
    Ok(())
}

static DELETED: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" fn count_deletion<M>(_: *mut M) {
    DELETED.fetch_add(1, Relaxed);
}

#[test]
fn a_foreign_tensor_is_honoured_and_deleted_once() {
    on_stand_in(|_| {
        let stream = Context::new(0)?.new_stream()?;
        let memory = stream.upload(&[0i16, 1, 2, 3, 4, 5])?;
        let (mut shape, mut strides, mut negative) = ([2, 2], [-2, 1], [2, -1]);
        let dl_tensor = DLTensor {
            data: ptr::without_provenance_mut(memory.as_raw() as usize),
            device: DLDevice { device_type: DLDeviceType::CUDA, device_id: 0 },
            ndim: 2,
            dtype: DLDataType { code: DLDataTypeCode::INT, bits: 16, lanes: 1 },
            shape: shape.as_mut_ptr(),
            strides: strides.as_mut_ptr(),
            byte_offset: 6,
        };
        let import = |change: &dyn Fn(&mut DLManagedTensorVersioned)| {
            let managed = Box::leak(Box::new(DLManagedTensorVersioned {
                version: DLPackVersion { major: 1, minor: 3 },
                manager_ctx: ptr::null_mut(),
                deleter: Some(count_deletion),
                flags: dlpark::DlpackFlags::READ_ONLY,
                dl_tensor,
            }));
            change(managed);
            // SAFETY: the tensor lies in `memory`, or is refused.
            unsafe { DlpackTensor::import(&stream, NonNull::from(managed).cast()) }
        };

        let mut tensor = import(&|_| ())?;
        refused(tensor.view_mut::<i16>(), "read-only");
        refused(tensor.view::<u16>(), "holds i16, not u16");
        let (view, mut copy) = (tensor.view::<i16>()?, stream.zeros::<i16>(4)?);
        assert_eq!((view.as_raw(), view.layout().offset()), (memory.as_raw() + 6, 2));
        stream.context().new_stream()?.copy(&mut copy, view.as_slice())?;
        assert_eq!(DELETED.load(Relaxed), 0);
        drop(tensor);
        assert_eq!((DELETED.load(Relaxed), copy.to_vec()?), (1, vec![1, 2, 3, 4]));

        let negative = negative.as_mut_ptr();
        refused(import(&|m| m.version.major = 2), "DLPack 2.3");
        refused(import(&|m| m.dl_tensor.device.device_id = 1), "on device 1");
        refused(import(&|m| m.dl_tensor.device.device_type = DLDeviceType::CPU), "not CUDA memory");
        refused(import(&|m| m.dl_tensor.dtype.bits = 4), "i4 are not a whole number of bytes");
        refused(import(&|m| m.dl_tensor.ndim = -1), "-1 axes");
        refused(import(&|m| m.dl_tensor.shape = negative), "-1 elements");
        refused(import(&|m| m.dl_tensor.data = ptr::null_mut()), "no data");
        refused(import(&|m| m.dl_tensor.byte_offset = u64::MAX), "outside the address space");
        assert_eq!(DELETED.load(Relaxed), 9);

        let dl_tensor = DLTensor { strides: ptr::null_mut(), byte_offset: 4, ..dl_tensor };
        let (manager_ctx, deleter) = (ptr::null_mut(), Some(count_deletion as _));
        let mut legacy = DLManagedTensor { dl_tensor, manager_ctx, deleter };
        // SAFETY: the tensor lies in `memory`.
        let mut tensor =
            unsafe { DlpackTensor::import_legacy(&stream, NonNull::from(&mut legacy).cast()) }?;
        assert_eq!(tensor.view_mut::<i16>()?.as_slice_mut().as_slice().to_vec()?, [2, 3, 4, 5]);
        drop(tensor);
        assert_eq!(DELETED.load(Relaxed), 10);
        Ok(())
    });
}

#[test]
fn a_lent_tensor_outlives_its_buffer_and_the_borrowers_work() {
    on_stand_in(|control| {
        let context = Context::new(0)?;
        let (stream, consumer) = (context.new_stream()?, context.new_stream()?);
        let copy = consumer.upload(&[0f32; 2])?;
        let before = control.live_objects();
        let mut buffer = stream.alloc_in(&ManagedMemory, 6)?;
        stream.fill(&mut buffer, 1.5f32)?;
        refused(StridedView::new(&buffer, Layout::row_major(&[7])?), "spans 7 elements");
        let layout = Layout::row_major(&[3, 2])?.slice(0, 1..3)?;
        let (address, lent) =
            (buffer.as_raw(), StridedView::new(&buffer, layout)?.to_dlpack(&consumer)?);
        drop(buffer);
        // SAFETY: the tensor is valid until its deleter is called, and has two elements at its start.
        unsafe {
            let lent = lent.cast::<DLManagedTensorVersioned>().as_ptr();
            let DLManagedTensorVersioned { flags, dl_tensor: t, deleter, .. } = *lent;
            assert_eq!(
                (flags, t.device.device_type),
                (dlpark::DlpackFlags::READ_ONLY, DLDeviceType::CUDAMANAGED)
            );
            assert_eq!((t.data.addr() as u64, t.ndim, t.dtype.bits), (address + 8, 2, 32));
            assert_eq!([*t.shape.cast::<[i64; 2]>(), *t.strides.cast()], [[2, 2], [2, 1]]);
            consumer.copy_raw(copy.as_raw(), address + 8, 8)?;
            deleter.unwrap()(lent);
        }
        assert_eq!((copy.to_vec()?, control.live_objects()), (vec![1.5; 2], before));
        Ok(())
    });
}

#[test]
fn tensor_maps_reach_the_driver_innermost_first() {
    on_stand_in(|_| {
        let mut buffer = Context::new(0)?.new_stream()?.zeros::<u32>(1024)?;
        let (address, cube) = (buffer.as_raw(), Layout::row_major(&[2, 3, 64])?);
        let tiles = TensorMapOptions::tiled(&[1, 2, 16]);
        // The stand-in's map lists the address, the shape, the strides in bytes and the tile.
        let mut view = StridedViewMut::new(&mut buffer, cube.slice(2, 4..24)?)?;
        assert_eq!(
            view.tensor_map(&tiles)?.as_raw()[..9],
            [address + 16, 20, 3, 2, 256, 768, 16, 2, 1]
        );

        let map = |layout, options: TensorMapOptions| {
            StridedView::new(&buffer, layout)?.tensor_map(&options)
        };
        let columns = |lower| Im2col {
            lower_corner: vec![lower],
            upper_corner: vec![0],
            channels: 8,
            pixels: 5,
        };
        assert_eq!(
            map(cube.clone(), TensorMapOptions::im2col(columns(-1)))?.as_raw()[6..8],
            [8, 5]
        );
        for (options, rule) in [
            (TensorMapOptions::im2col(columns(40000)), "-32768..32768"),
            (TensorMapOptions::tiled(&[2, 16]), "for each axis"),
            (TensorMapOptions::tiled(&[1, 1, 257]), "1 to 256"),
            (TensorMapOptions::tiled(&[1, 1, 3]), "multiple of 16 bytes"),
            (tiles.clone().swizzle(Swizzle::Bytes32), "fit the swizzle"),
            (tiles.clone().steps(&[1, 1, 2]), "the last a step of 1"),
            (tiles.clone().nan_fill(true), "only floats"),
            (tiles.clone().tf32(true), "only f32"),
        ] {
            refused(map(cube.clone(), options), rule);
        }
        for (layout, rule) in [
            (Layout::row_major(&[])?, "1 to 5 axes"),
            (cube.permute(&[0, 2, 1])?, "no gaps"),
            (cube.slice(2, 1..9)?, "aligned to 16"),
            (cube.slice(0, 0..0)?, "1 to 2^32"),
            (Layout::row_major(&[2, 3, 5])?, "a stride must"),
            (Layout::strided(&[2, 3, 4], &[-16, 4, 1])?, "a stride must"),
        ] {
            refused(map(layout, tiles.clone()), rule);
        }
        Ok(())
    });
}
