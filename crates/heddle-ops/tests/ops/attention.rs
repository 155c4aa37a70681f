//! Attention, and its cache.

use heddle::Result;
use heddle::prelude::*;
use heddle_ops::*;

use crate::harness::*;

/// One item of the result, from the first `visible` keys.
fn attend<T: Real>(
    [q, k, v]: [&Stored<T, 4>; 3],
    at: [usize; 4],
    visible: usize,
    scale: f64,
) -> (f64, f64) {
    let ([batch, head, _, col], query) = (at, q.line(at, 3));
    let key = |index, col| [batch, head / (q.shape[1] / k.shape[1]), index, col];
    let dot = |index| {
        query.iter().enumerate().map(move |(i, q)| q.to_f64() * k.at(key(index, i)).to_f64())
    };
    let weights: Vec<f64> =
        (0..visible).map(|index| (scale * dot(index).sum::<f64>()).exp()).collect();
    let total: f64 = weights.iter().sum();
    let terms =
        weights.iter().enumerate().map(|(index, w)| w / total * v.at(key(index, col)).to_f64());
    let (sum, error) = sum_of::<T>(terms);
    // Tiles round each weight to `T`.
    (sum, error * 2f64.max(T::EPSILON.to_f64() / slack::<T>()))
}

pub fn check<T: Real>(
    device: &Device,
    [heads, shared]: [usize; 2],
    [queries, keys]: [usize; 2],
    [width, values]: [usize; 2],
    how: Arrangement<4>,
    causal: bool,
) -> Result<()> {
    let q = Stored::<T, 4>::random(device, [1, heads, queries, width], how, 1)?;
    let k = Stored::<T, 4>::random(device, [1, shared, keys, width], how, 2)?;
    let v = Stored::<T, 4>::random(device, [1, shared, keys, values], how, 3)?;
    let mut out = Stored::output(device, [1, heads, queries, values], how)?;
    Attention::new().causal(causal).launch(
        device,
        &q.view(),
        &k.view(),
        &v.view(),
        &mut out.view_mut(),
    )?;
    out.assert_near(|at| {
        let visible = if causal { (keys + at[2] + 1).saturating_sub(queries) } else { keys };
        attend([&q, &k, &v], at, visible, (width as f64).sqrt().recip())
    })
}

#[test]
fn many_queries() {
    on_each_device(|device| {
        check::<f32>(device, [4, 2], [11, 131], [13, 5], Gappy, true)?;
        // The first queries see no key.
        check::<f32>(device, [1, 1], [13, 7], [13, 5], Gappy, true)
    });
}

#[test]
fn halves_on_matrix_units() {
    on_each_device_and_chip(|device| {
        check::<f16>(device, [1, 1], [40, 136], [16, 16], Dense, false)
    });
}

#[test]
fn few_queries() {
    on_each_device(|device| {
        for lengths in [[3, 37], [1, 1], [2, 0], [0, 5]] {
            check::<f32>(device, [6, 2], lengths, [41, 7], Gappy, true)?;
        }
        Ok(())
    });
}

#[test]
fn a_cache_grows_and_its_unused_part_has_no_effect() {
    on_each_device(|device| {
        let (room, totals) = ([2, 1, 23, 16], [[9u32, 9], [10, 10], [10, 11]]);
        let all = [1, 2].map(|seed| Stored::<f32, 4>::random(device, room, Dense, seed).unwrap());
        // They start as NaN.
        let mut caches = [0, 1].map(|_| Stored::<f32, 4>::output(device, room, Dense).unwrap());
        for (count, totals) in [9, 1, 1].into_iter().zip(totals) {
            let (lengths, shape) = (Stored::of(device, [2], &totals)?, [2, 1, count, 16]);
            let position = |[batch, _, i, _]: [usize; 4]| totals[batch] as usize - count + i;
            for (all, cache) in all.iter().zip(&mut caches) {
                let new = Stored::new(device, shape, Dense, |at| {
                    all.at([at[0], 0, position(at), at[3]])
                })?;
                append_to_cache(device, &new.view(), &lengths.view(), &mut cache.view_mut())?;
            }
            let q = Stored::<f32, 4>::random(device, shape, Dense, 3)?;
            let mut out = Stored::output(device, shape, Dense)?;
            let attention = Attention::new().causal(true).scale(0.3).lengths(&lengths.view());
            attention.launch(
                device,
                &q.view(),
                &caches[0].view(),
                &caches[1].view(),
                &mut out.view_mut(),
            )?;
            out.assert_near(|at| attend([&q, &all[0], &all[1]], at, position(at) + 1, 0.3))?;
        }

        let (lengths, shape) = (Stored::of(device, [2], &[3, 24])?, [2, 1, 1, 16]);
        let (q, mut out) = (
            Stored::<f32, 4>::random(device, shape, Dense, 3)?,
            Stored::output(device, shape, Dense)?,
        );
        let attention = Attention::new().causal(true).lengths(&lengths.view());
        attention.launch(device, &q.view(), &all[0].view(), &all[1].view(), &mut out.view_mut())?;
        assert_fault(out.read(), "a length of 24 is past the 23");
        append_to_cache(device, &q.view(), &lengths.view(), &mut caches[0].view_mut())?;
        assert_fault(caches[0].read(), "out of range");
        Ok(())
    });
}

#[test]
fn huge_scores_pick_one_value() {
    on_each_device(|device| {
        for queries in [3, 11] {
            let [q, out] = [13, 5].map(|width| [1, 1, queries, width]);
            let q = Stored::new(device, q, Gappy, |_| 3.3e5f32)?;
            let k = Stored::new(device, [1, 1, 17, 13], Gappy, |at| {
                1.7e5 / (1 + at[2].abs_diff(2)) as f32
            })?;
            let v = Stored::<f32, 4>::random(device, [1, 1, 17, 5], Gappy, 1)?;
            let (mut out, attention) =
                (Stored::output(device, out, Gappy)?, Attention::new().causal(true));
            attention.launch(device, &q.view(), &k.view(), &v.view(), &mut out.view_mut())?;
            out.assert_is(|at| v.at([0, 0, 2, at[3]]))?;
        }
        Ok(())
    });
}

#[test]
fn a_key_that_is_not_finite_spoils_only_the_queries_that_see_it() {
    on_each_device(|device| {
        for (queries, bad) in
            [(3, f32::NAN), (11, f32::NAN), (3, f32::INFINITY), (11, f32::INFINITY)]
        {
            let q = Stored::new(device, [1, 1, queries, 13], Gappy, |_| 0.5)?;
            let key = |at: [usize; 4]| if at == [0, 0, 15, 4] { bad } else { at[2] as f32 / 17.0 };
            let k = Stored::new(device, [1, 1, 17, 13], Gappy, key)?;
            let v = Stored::<f32, 4>::random(device, [1, 1, 17, 5], Gappy, 1)?;
            let mut out = Stored::output(device, [1, 1, queries, 5], Gappy)?;
            let attention = Attention::new().causal(true).scale(0.3);
            attention.launch(device, &q.view(), &k.view(), &v.view(), &mut out.view_mut())?;
            out.assert_near(|at| attend([&q, &k, &v], at, 18 + at[2] - queries, 0.3))?;
        }
        Ok(())
    });
}
