//! Describes a point by numbers, in which near points are likely to run alike.

use crate::sort::sort;
use crate::{Space, Value};

/// How far apart two values of a feature are. A feature either lies between 0 and 1, or is a whole
/// number that is only compared for equality.
#[inline(always)]
pub fn gap(a: f32, b: f32) -> f32 {
    let gap = (a - b).abs();
    if gap < 1.0 { gap } else { 1.0 }
}

/// Of each parameter: which value it has and, for a number, its rank and whether it is a power of
/// two.
#[derive(Default)]
pub struct Features {
    /// A parameter, and the feature of each of its values.
    tables: Vec<(usize, Vec<f32>)>,
    /// How much each is expected to matter, before any trial.
    pub weights: Vec<f32>,
}

impl Features {
    pub fn new(space: &Space) -> Self {
        let mut features = Self::default();
        for (axis, (_, values)) in space.parameters.iter().enumerate() {
            let places = (0..values.len()).map(|place| place as f32).collect();
            let number = |value: &Value| value.as_float().filter(|it| it.is_finite());
            match values.iter().map(number).collect::<Option<Vec<_>>>() {
                Some(numbers) if numbers.len() > 2 => {
                    let is_round = |it: &Value| it.as_int().is_some_and(|it| it.count_ones() <= 1);
                    features.add(axis, 0.5, places);
                    features.add(axis, 1.0, ranks(&numbers));
                    features.add(axis, 0.5, values.iter().map(|it| is_round(it).into()).collect());
                }
                _ => features.add(axis, 1.0, places),
            }
        }
        features
    }

    fn add(&mut self, axis: usize, weight: f32, table: Vec<f32>) {
        if table.iter().any(|&it| it != table[0]) {
            self.tables.push((axis, table));
            self.weights.push(weight);
        }
    }

    pub fn of(&self, point: &[usize]) -> Vec<f32> {
        self.tables.iter().map(|(axis, table)| table[point[*axis]]).collect()
    }
}

/// The place of each number among them in order, from 0 to 1.
fn ranks(numbers: &[f64]) -> Vec<f32> {
    let mut sorted = numbers.to_vec();
    sort(&mut sorted, f64::total_cmp);
    let rank = |number: &f64| sorted.partition_point(|it| it < number) as f32;
    numbers.iter().map(|number| rank(number) / (numbers.len() - 1) as f32).collect()
}
