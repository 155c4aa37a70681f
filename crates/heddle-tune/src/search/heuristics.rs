//! Simulated annealing and a genetic search. Each proposes nothing when it wants a random point.

use super::Observation;
use super::domain::Domain;
use super::options::Cost;
use crate::sort::sort;
use crate::space::Point;

/// Random trials before annealing starts from the best of them.
const SCOUTS: usize = 8;
/// Trials between reheatings.
const CYCLE: usize = 64;
/// The fraction by which a step may be worse and have a chance of 1/e, when hot and when cold.
const HOT: f64 = 0.1;
const COLD: f64 = 0.002;
const POPULATION: usize = 12;
const ATTEMPTS: usize = 64;

#[derive(Default)]
pub(super) struct Annealing {
    current: Option<usize>,
    judged: usize,
}

impl Annealing {
    pub fn propose(&mut self, domain: &mut Domain, seen: &[Observation]) -> Option<Point> {
        for nth in self.judged..seen.len() {
            let heat = HOT * (COLD / HOT).powf((nth % CYCLE) as f64 / CYCLE as f64);
            let slack = if nth < SCOUTS { 0.0 } else { -heat * domain.rng.f64().ln() };
            let bar = self.current.map_or(Cost::Failed, |current| match seen[current].cost {
                Cost::Met(cost) => Cost::Met(cost + slack * cost.abs()),
                other => other,
            });
            if seen[nth].cost < bar {
                self.current = Some(nth);
            }
        }
        self.judged = seen.len();
        let centre = &seen[self.current.filter(|_| seen.len() >= SCOUTS)?].point;
        (1..=3).find_map(|changes| domain.mutant(centre, changes, ATTEMPTS))
    }
}

#[derive(Default)]
pub(super) struct Genetic {
    /// The best so far, in order.
    population: Vec<usize>,
    judged: usize,
}

impl Genetic {
    pub fn propose(&mut self, domain: &mut Domain, seen: &[Observation]) -> Option<Point> {
        self.population.extend(self.judged..seen.len());
        sort(&mut self.population, |&a, &b| seen[a].cost.order(seen[b].cost));
        self.population.truncate(POPULATION);
        self.judged = seen.len();
        if seen.len() < POPULATION || seen[self.population[0]].cost == Cost::Failed {
            return None;
        }
        (0..ATTEMPTS).find_map(|_| {
            let rng = &mut domain.rng;
            let mut tournament = || rng.usize(..POPULATION).min(rng.usize(..POPULATION));
            let [a, b] = [tournament(), tournament()].map(|it| &seen[self.population[it]].point);
            let child: Point =
                a.iter().zip(b).map(|(&a, &b)| if rng.bool() { a } else { b }).collect();
            let mutations = rng.usize(..=2);
            domain.mutant(&child, mutations, 1)
        })
    }
}
