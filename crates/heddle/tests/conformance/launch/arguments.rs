//! Each kind of argument reaches the kernel as it left the host.

use bytemuck::{Pod, Zeroable};
use heddle::prelude::*;

use crate::harness::{Outcome, assert_same, on_each_device, output};

#[device]
#[derive(Clone, Copy)]
enum Brush {
    None,
    Flat(u8),
    Ramp { from: f32, step: i64 },
}

#[device]
#[derive(Clone, Copy)]
struct Style {
    visible: bool,
    brush: Brush,
    margins: [i16; 3],
    limit: Option<u64>,
}

type Integers = (u8, u64, i8, i16, i64, u16, i32, isize, u32, usize);
type Floats = (f16, f64, bf16, f32);

#[device]
fn spell(integers: Integers, floats: Floats, style: Style, out: &mut [i64]) {
    let (a, b, c, d, e, f, g, h, i, j) = integers;
    let brush = match style.brush {
        Brush::None => (0, 0.0, 0),
        Brush::Flat(shade) => (1, shade as f32, 0),
        Brush::Ramp { from, step } => (2, from, step),
    };
    ((a, b, c, d, e), (f, g, h, i, j), floats, brush, (style.visible, style.margins, style.limit))
        .store(out, 0);
}

#[kernel]
fn by_value(integers: Integers, out: &mut [i64], floats: Floats, _: (), style: Style) {
    spell(integers, floats, style, out);
}

#[kernel]
fn at_compile_time(
    #[comptime] integers: Integers,
    out: &mut [i64],
    floats: Floats,
    #[comptime] style: Style,
) {
    spell(integers, floats, style, out);
}

#[test]
fn numbers_structs_and_enums() {
    let integers = (255, u64::MAX, -128, -2, i64::MIN, 65_535, i32::MIN, -1, u32::MAX, 1 << 40);
    let floats = (f16::MIN, -0.0, bf16::EPSILON, f32::NEG_INFINITY);
    let brushes = [Brush::None, Brush::Flat(200), Brush::Ramp { from: 0.1, step: -1 << 50 }];
    on_each_device(|device| {
        for (brush, limit) in brushes.into_iter().zip([Some(0), None, Some(u64::MAX)]) {
            let style = Style { visible: limit.is_some(), brush, margins: [-1, 2, -3], limit };
            let (grid, mut host) = (Grid::threads(1), [0; 22]);
            spell(integers, floats, style, &mut host);
            assert_same(
                &output(device, 22, |out| {
                    by_value::launch(device, grid, integers, out, floats, (), style)
                })?,
                &host,
            );
            assert_same(
                &output(device, 22, |out| {
                    at_compile_time::launch(device, grid, integers, out, floats, style)
                })?,
                &host,
            );
        }
        Ok(())
    });
}

#[kernel]
fn look_up(mut table: [u32; 40], (scale, offset): (u32, u32), y: &mut [u32]) {
    let i = thread::index();
    table[i] += offset;
    y[i] = table[i] * scale + table[39 - i];
}

#[test]
fn each_thread_has_its_own_copy_of_a_parameter() {
    on_each_device(|device| {
        let table = std::array::from_fn(|i| i as u32);
        let y =
            output(device, 40, |y| look_up::launch(device, Grid::threads(40), table, (2, 100), y))?;
        assert_same(&y, &Vec::from_iter((0..40).map(|i| (i + 100) * 2 + 39 - i)));
        Ok(())
    });
}

#[device]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    colour: [u8; 2],
    charge: i16,
    mass: f32,
    position: [f64; 2],
}

#[device]
impl Particle {
    fn absorb(&mut self, other: &Self) {
        self.mass += other.mass;
        self.position[self.colour[0] as usize % 2] -= other.position[1];
        if other.charge < 0 {
            *self = Self { charge: -other.charge, colour: [other.colour[1], 7], ..*self };
        }
    }
}

#[kernel]
fn collide(others: &[Particle], particles: &mut [Particle]) {
    let (mut tile, i) = (shared(group::size()), thread::local_index());
    tile[i] = others[i];
    group::sync();
    particles[i].absorb(&tile[i * 7 % tile.len()]);
}

#[test]
fn structs_as_items_of_buffers_and_shared_memory() {
    let particle = |i: u8| Particle {
        colour: [i, 200 - i],
        charge: 1 - i16::from(i % 3),
        mass: i.into(),
        position: [0.5, i.into()],
    };
    let before: Vec<_> = (0..41).map(particle).collect();
    let mut after = before.clone();
    (0..41).for_each(|i| after[i].absorb(&before[i * 7 % 41]));
    on_each_device(|device| {
        let mut particles = device.upload(&before)?;
        collide::launch(device, Grid::groups(1, 41), &device.upload(&before)?, &mut particles)?;
        assert_same(&particles.to_vec()?, &after);
        Ok(())
    });
}

#[device]
struct Layer<'a> {
    weights: &'a [i32],
    gain: i32,
    bias: Option<&'a [i32]>,
    out: &'a mut [i32],
}

#[kernel]
fn forward(layer: Layer<'_>, inputs: [&[i32]; 2]) {
    let i = thread::index();
    let sum = layer.weights[i] * inputs[i % 2][i] * layer.gain;
    layer.out[i] = sum + layer.bias.map_or(0, |bias| bias[i]);
}

#[test]
fn buffers_in_structs_arrays_and_options() {
    on_each_device(|device| {
        let (small, large) = (device.upload(&[1, 2, 3])?, device.upload(&[100, 200, 300])?);
        for (biased, expected) in [(false, [2, 800, 18]), (true, [102, 1000, 318])] {
            let y = output(device, 3, |out| {
                let bias = if biased { Some(&large as _) } else { None };
                let layer = LayerArgs { weights: &small, gain: 2, bias, out };
                forward::launch(device, Grid::threads(3), layer, [&small, &large])
            })?;
            assert_eq!(y, expected);
        }
        Ok(())
    });
}

#[device]
fn blend_row<T: Number, const N: usize>(x: &[T], y: &mut [T]) {
    for (place, (pair, item)) in x.chunks_exact(2).zip(y.iter_mut()).enumerate() {
        *item = pair[0] + pair[1] * (place % N).cast();
    }
}

#[kernel]
fn blend<T: Number, const N: usize>(x: &[T], y: &mut [T]) {
    let i = thread::index();
    blend_row::<T, N>(&x[i..], &mut y[i * 5..][..i % 6]);
}

fn blends<T: Number, const N: usize>(device: &Device) -> heddle::Result<()> {
    let (x, mut host) = (Vec::from_iter((0..30).map(|i| i.cast())), [T::ZERO; 104]);
    (0..20).for_each(|i| blend_row::<T, N>(&x[1 + i..], &mut host[3 + i * 5..][..i % 6]));
    let x = device.upload(&x)?;
    let y = output(device, 104, |y| {
        blend::launch::<T, N>(device, Grid::threads(20), &x.view(1..)?, &mut y.view_mut(3..)?)
    })?;
    assert_same(&y, &host);
    Ok(())
}

#[test]
fn a_generic_kernel_on_views_at_odd_offsets() {
    on_each_device(|device| {
        blends::<u8, 2>(device)?;
        blends::<u8, 3>(device)?;
        blends::<f16, 3>(device)?;
        blends::<f64, 3>(device)
    });
}

#[device]
#[derive(Clone, Copy)]
struct Table<'a> {
    rows: &'a [u32],
    scale: u32,
}

#[kernel]
fn tally(table: &Table<'_>, offset: &[u32; 2], total: &Atomic<u32>, last: &mut u32) {
    total.fetch_add(table.rows[thread::y()] * table.scale + offset[thread::x()], Ordering::Relaxed);
    if thread::index() == 0 {
        *last = subgroup::count() as u32;
    }
}

#[test]
fn references_to_one_item_and_to_a_struct_of_slices() {
    on_each_device(|device| {
        let (rows, offset) = (device.upload(&[1, 2, 3])?, device.upload(&[[100, 1000]])?);
        let (table, grid) = (TableArgs { rows: &rows, scale: 2 }, Grid::groups(1, (2, 3)));
        let (mut total, mut last) = (device.zeros(1)?, device.zeros(1)?);
        tally::launch(device, grid, &table, &offset, &mut total, &mut last)?;
        assert_eq!(total.to_vec()?, [3324]);
        assert_eq!(last.to_vec()?, [6usize.div_ceil(device.subgroup_size()) as u32]);

        tally::launch(device, grid, &table, &offset, &mut total, &mut device.zeros(2)?)?;
        let error = total.to_vec().unwrap_err().to_string();
        assert!(error.contains("`last` is one item, and was given a buffer of 2"), "{error}");
        Ok(())
    });
}
