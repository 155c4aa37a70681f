//! Turns noisy samples into times, and spends few on configurations that cannot win.

use crate::sort::sort;

/// Each run of the warm-up must beat the one before by this factor, or the warm-up ends.
const STILL_WARMING: f64 = 1.25;
const MAX_WARM_UPS: usize = 4;
/// After so many samples, a configuration is dropped if its fastest is this far behind the best.
const MARGINS: [f64; 4] = [2.0, 1.4, 1.2, 1.1];
const FINAL_ROUNDS: usize = 9;

/// The seconds that one run takes: the median of up to five calls of `sample`, once those have
/// stopped getting faster. It ends early if they are clearly slower than `best`.
///
/// The caller has made one run before, as it does to check the output.
pub fn measure<E>(best: Option<f64>, mut sample: impl FnMut() -> Result<f64, E>) -> Result<f64, E> {
    let (mut samples, mut warm_ups) = (vec![sample()?], 0);
    for margin in MARGINS {
        let fastest = samples.iter().copied().fold(f64::INFINITY, f64::min);
        if best.is_some_and(|best| fastest > margin * best) {
            break;
        }
        let mut next = sample()?;
        while next * STILL_WARMING < samples[0] && samples.len() == 1 && warm_ups < MAX_WARM_UPS {
            (samples[0], next, warm_ups) = (next, sample()?, warm_ups + 1);
        }
        samples.push(next);
    }
    Ok(median(samples))
}

/// The seconds for each of `count` finalists. They are sampled in turn, so that whatever slows the
/// machine for a while slows them all, and each is measured against the others of its round.
pub fn finals<E>(
    count: usize,
    mut sample: impl FnMut(usize) -> Result<f64, E>,
) -> Result<Vec<f64>, E> {
    let (mut shares, mut totals) = (vec![Vec::new(); count], Vec::new());
    for round in 0..FINAL_ROUNDS {
        let mut times = vec![0.0; count];
        for nth in (0..count).map(|nth| (nth + round) % count) {
            times[nth] = sample(nth)?;
        }
        let total = times.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        shares.iter_mut().zip(times).for_each(|(shares, time)| shares.push(time / total));
        totals.push(total);
    }
    let total = median(totals);
    Ok(shares.into_iter().map(|shares| median(shares) * total).collect())
}

/// Of an even number, the lower of the middle two: noise only ever adds time.
fn median(mut values: Vec<f64>) -> f64 {
    sort(&mut values, f64::total_cmp);
    values[(values.len() - 1) / 2]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time, and how many samples it took.
    fn measured(best: Option<f64>, samples: &[f64]) -> (f64, usize) {
        let mut rest = samples.iter();
        let time = measure(best, || rest.next().copied().ok_or(())).unwrap();
        (time, samples.len() - rest.len())
    }

    #[test]
    fn slow_first_samples_and_outliers_do_not_count() {
        assert_eq!(measured(None, &[5.0, 2.0, 1.0, 1.1, 9.0, 1.0, 1.0, 7.0]), (1.0, 7));
    }

    #[test]
    fn clear_losers_get_few_samples() {
        assert_eq!(measured(Some(1.0), &[3.0; 9]), (3.0, 1));
        assert_eq!(measured(Some(1.0), &[1.5; 9]), (1.5, 2));
        assert_eq!(measured(Some(1.0), &[1.05; 9]), (1.05, 5));
    }

    #[test]
    fn a_machine_that_slows_down_does_not_change_the_order_of_finalists() {
        let mut slowness = 1.0;
        let times = finals::<()>(3, |nth| {
            slowness *= 1.02;
            Ok([1.1, 1.2, 1.0][nth] * slowness)
        });
        let times = times.unwrap();
        assert!(times[2] < times[0] && times[0] < times[1], "{times:?}");
    }
}
