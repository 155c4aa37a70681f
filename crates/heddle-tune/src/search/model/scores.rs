//! Turns costs of any scale into scores that a model can fit. More is better.

use crate::search::options::Cost;
use crate::sort::sort;

/// From 0 for a failure to 1 for the best. Only the order of the costs counts, so no outlier can
/// flatten the rest. Squaring the ranks spends the model on the good end.
pub fn merits(costs: &[Cost]) -> Vec<f32> {
    let mut sorted: Vec<_> = costs.iter().copied().filter(|&it| it != Cost::Failed).collect();
    sort(&mut sorted, |a, b| a.order(*b));
    let not_better = |cost| sorted.len() - sorted.partition_point(|&it| it < cost);
    costs.iter().map(|&it| (not_better(it) as f32 / sorted.len().max(1) as f32).powi(2)).collect()
}

/// The merits, with a mean of 0 and a deviation of 1.
pub fn scores(costs: &[Cost]) -> Vec<f32> {
    let (merits, count) = (merits(costs), costs.len() as f32);
    let mean = merits.iter().sum::<f32>() / count;
    let deviation = (merits.iter().map(|it| (it - mean).powi(2)).sum::<f32>() / count).sqrt();
    merits.iter().map(|it| (it - mean) / deviation.max(1e-6)).collect()
}

/// Roughly, the logarithm of how far a normal score is expected to exceed `best`. As a logarithm,
/// it still tells candidates apart when all are hopeless.
pub fn log_improvement((mean, deviation): (f32, f32), best: f32) -> f32 {
    let lead = (mean - best) / deviation;
    let lag = lead.abs();
    // The normal loss function is `exp(-lag² / 2)` over nearly this quadratic.
    let divisor = 2.5066 * (1.0 + 1.25 * lag + 0.68 * lag * lag);
    if lead < 0.0 {
        (deviation / divisor).ln() - lag * lag / 2.0
    } else {
        (deviation * (lead + (-lag * lag / 2.0).exp() / divisor)).ln()
    }
}

#[test]
fn improvement_is_close_to_the_tables() {
    for (lead, exact) in [(-3.0, 0.000382), (-1.0, 0.0833), (0.0, 0.3989), (2.0, 2.0085)] {
        assert!((log_improvement((lead, 1.0), 0.0).exp() / exact - 1.0).abs() < 0.08, "{lead}");
    }
}
