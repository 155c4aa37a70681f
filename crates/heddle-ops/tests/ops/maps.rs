//! Maps, copies, gathers and scatters.

use heddle::prelude::*;
use heddle_ops::*;

use crate::harness::*;

#[device]
#[derive(Clone, Copy)]
struct Affine(i32);

#[device]
impl Function<i32, i32> for Affine {
    fn apply(&self, x: i32) -> i32 {
        self.0 * x + 1
    }
}

#[device]
impl Function<(i32, i16), i32> for Affine {
    fn apply(&self, (x, y): (i32, i16)) -> i32 {
        self.0 * x + y as i32
    }
}

#[test]
fn a_users_function_with_broadcasting() {
    on_each_device(|device| {
        for (shape, how) in
            [([3, 5, 1031], Dense), ([7, 11, 3], Gappy), ([1; 3], Dense), ([4, 0, 2], Dense)]
        {
            let x = Stored::new(device, shape, how, |at| number(at, shape) as i32)?;
            let row = Stored::new(device, [1, shape[2]], Dense, |[_, i]| -(i as i16))?;
            let mut y = Stored::output(device, shape, how)?;
            zip_map(device, Affine(3), &x.view(), &row.view(), &mut y.view_mut())?;
            y.assert_is(|at| 3 * x.at(at) - at[2] as i32)?;
            map(device, Affine(2), &x.view(), &mut y.view_mut())?;
            y.assert_is(|at| 2 * x.at(at) + 1)?;
        }
        Ok(())
    });
}

#[test]
fn in_place_and_filled() {
    on_each_device(|device| {
        let mut y = Stored::output(device, [5, 67], Gappy)?;
        let column = Stored::new(device, [5, 1], Dense, |[i, _]| i as i16)?;
        fill(device, 7, &mut y.view_mut())?;
        map_in_place(device, Affine(2), &mut y.view_mut())?;
        zip_map_in_place(device, Affine(10), &column.view(), &mut y.view_mut())?;
        y.assert_is(|[i, _]| 150 + i as i32)
    });
}

#[test]
fn casts_saturate_as_rust_does() {
    on_each_device(|device| {
        let x = Stored::of(device, [6], &[f32::NAN, f32::INFINITY, -1e9, -2.9, 0.5, 127.5])?;
        let mut y = Stored::<i8, 1>::output(device, [6], Dense)?;
        cast(device, &x.view(), &mut y.view_mut())?;
        y.assert_is(|at| x.at(at) as i8)
    });
}

#[test]
fn transposes_and_copies_of_any_rank() {
    on_each_device(|device| {
        for [batches, rows, cols] in [[2, 67, 131], [1, 3, 5], [1, 0, 40]] {
            let shape = [batches, rows, cols];
            let x = Stored::new(device, shape, Dense, |at| number(at, shape) as u32)?;
            let mut y = Stored::output(device, [batches, cols, rows], Dense)?;
            transpose(device, &x.view(), &mut y.view_mut())?;
            y.assert_is(|[batch, i, j]| x.at([batch, j, i]))?;
        }
        // More axes than a kernel has, of which no two merge.
        let shape = [2, 3, 2, 5, 2, 3];
        let x = Stored::new(device, shape, Gappy, |at| number(at, shape) as u32)?;
        let mut y = Stored::output(device, shape, Permuted([5, 3, 1, 0, 2, 4]))?;
        copy(device, &x.view(), &mut y.view_mut())?;
        y.assert_is(|at| x.at(at))?;

        let (x, mut y) = (Stored::of(device, [], &[9u32])?, Stored::output(device, [], Dense)?);
        copy(device, &x.view(), &mut y.view_mut())?;
        y.assert_is(|[]| 9)
    });
}

#[test]
fn gathers_and_scatters() {
    on_each_device(|device| {
        let table = Stored::new(device, [13, 37], Dense, |[i, j]| (100 * i + j) as f32)?;
        let rows = Stored::of(device, [5, 1], &[12i32, 0, 3, 3, 7])?;
        let mut taken = Stored::output(device, [5, 37], Dense)?;
        gather(device, &table.view(), 0, &rows.view(), &mut taken.view_mut())?;
        taken.assert_is(|[i, j]| table.at([rows.items[i] as usize, j]))?;

        let picks = Stored::new(device, [13, 37], Gappy, |[i, j]| ((i + j * j) % 3) as i32)?;
        let mut sums = Stored::new(device, [13, 3], Gappy, |_| 0.5)?;
        scatter_add(device, &table.view(), 1, &picks.view(), &mut sums.view_mut())?;
        sums.assert_is(|[i, bin]| {
            let own = (0..37).filter(|&j| picks.at([i, j]) == bin as i32);
            0.5 + own.map(|j| table.at([i, j])).sum::<f32>()
        })?;

        for (len, item) in [(1, f32::NAN), (1, f32::INFINITY), (0, 0.0)] {
            let x = Stored::new(device, [len], Dense, |_| item)?;
            let places = Stored::new(device, [len], Dense, |_| 0)?;
            let mut y = Stored::new(device, [len], Dense, |_| 1.0)?;
            scatter_add(device, &x.view(), 0, &places.view(), &mut y.view_mut())?;
            y.assert_near(|_| (item.into(), 0.0))?;
            y = Stored::output(device, [len], Dense)?;
            gather(device, &x.view(), 0, &places.view(), &mut y.view_mut())?;
            y.assert_is(|_| item)?;
        }

        for wrong in [13, -1] {
            let rows = Stored::of(device, [5, 1], &[0, 1, wrong, 2, 3])?;
            let mut taken = Stored::output(device, [5, 37], Dense)?;
            gather(device, &table.view(), 0, &rows.view(), &mut taken.view_mut())?;
            assert_fault(taken.read(), "out of range");
        }
        Ok(())
    });
}
