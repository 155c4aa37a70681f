//! The configurations that a search may still ask for, and ways to reach them without a list.

use std::collections::HashSet;

use fastrand::Rng;

use crate::space::Point;
use crate::{Config, Space, Value};

/// A space of up to so many combinations is listed.
const MAX_LISTED: u64 = 1 << 16;
/// The walk gives up after so many combinations in a row that are of no use.
const MAX_MISSES: u64 = 1 << 22;
/// An exhaustive search of up to so many combinations visits them all in order, however few are valid.
const MAX_SWEPT: u64 = 1 << 30;
/// Past so many, a fraction of 64 bits cannot tell combinations apart.
const MAX_NUMBERED: u64 = 1 << 62;
/// The walk makes so many combinations at once, which lets a CPU overlap their arithmetic.
const BATCH: usize = 16;
/// Of a parameter with more values, only some are neighbours.
const MAX_NEIGHBOURS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Walk {
    Going,
    Done,
    Abandoned,
}

/// One shard of a space, less what has been taken.
pub(super) struct Domain<'a> {
    pub space: Space<'a>,
    /// How many values each parameter has.
    sizes: Vec<usize>,
    pub rng: Rng,
    /// How many points or combinations the walk has to visit, if they can be numbered.
    total: Option<u64>,
    /// One combination's share of them all, in units of 2⁻¹²⁸.
    share: u128,
    shard: (usize, usize),
    /// In order, the points that are in the shard and meet the constraints.
    listed: Option<Vec<Point>>,
    taken: HashSet<Point>,
    /// How far the walk over all combinations has come, and what shuffles it.
    walked: u64,
    shuffle: Option<u64>,
    walk: Walk,
    /// Taken points that may have open neighbours, for when the walk has given up.
    frontier: Vec<Point>,
    /// What the constraints last saw. Changing it is far cheaper than making another.
    scratch: Config,
}

impl<'a> Domain<'a> {
    pub fn new(space: Space<'a>, shard: (usize, usize), seed: u64, is_exhaustive: bool) -> Self {
        let sizes: Vec<_> = space.parameters.iter().map(|(_, values)| values.len()).collect();
        let total = sizes.iter().try_fold(1u64, |total, &size| total.checked_mul(size as u64));
        let total = total.filter(|&total| total <= MAX_NUMBERED);
        let mut rng = Rng::with_seed(seed);
        let mut domain = Self {
            scratch: space.config(&vec![0; sizes.len()]),
            shuffle: Some(rng.u64(..)),
            shard: (0, 1),
            listed: None,
            taken: HashSet::new(),
            walked: 0,
            walk: Walk::Going,
            share: u128::MAX / u128::from(total.unwrap_or(1)),
            frontier: Vec::new(),
            space,
            sizes,
            rng,
            total,
        };
        let combinations = total.filter(|&total| total <= MAX_LISTED).map(|total| {
            let mut points = vec![vec![0; domain.sizes.len()]; total as usize];
            (0..).zip(&mut points).for_each(|(number, point)| domain.decode(number, point));
            points
        });
        if let Some(mut points) = domain.space.members.clone().or(combinations) {
            let mut turns = (0..shard.1).cycle();
            points.retain(|point| domain.allows(point) && turns.next() == Some(shard.0));
            (domain.total, domain.listed) = (Some(points.len() as u64), Some(points));
        }
        if is_exhaustive && domain.total.is_some_and(|total| total <= MAX_SWEPT) {
            domain.shuffle = None;
        }
        Self { shard, ..domain }
    }

    fn decode(&self, number: u64, point: &mut [usize]) {
        if let Some(listed) = &self.listed {
            return point.copy_from_slice(&listed[number as usize]);
        }
        // The digits of a fraction take no division, which would be most of a sparse walk's time.
        let mut fraction = ((u128::from(number) * self.share + self.share / 2) >> 64) as u64;
        for (place, &size) in point.iter_mut().zip(&self.sizes) {
            let scaled = u128::from(fraction) * size as u128;
            (*place, fraction) = ((scaled >> 64) as usize, scaled as u64);
        }
    }

    /// Whether it is in the shard, and meets the constraints.
    pub fn allows(&mut self, point: &[usize]) -> bool {
        if let Some(listed) = &self.listed {
            return listed.binary_search_by(|listed| listed[..].cmp(point)).is_ok();
        }
        let (index, count) = self.shard;
        let hash = || point.iter().fold(1, |hash, &place| scramble(hash ^ place as u64, 64, 1));
        if count > 1 && hash() % count as u64 != index as u64 {
            return false;
        } else if !self.space.is_constrained() {
            return true;
        }
        let parameters = self.space.parameters.iter().zip(point);
        for (old, ((_, values), &place)) in self.scratch.values_mut().zip(parameters) {
            match (old, &values[place]) {
                // A sparse walk spends its time here, and nearly every value is an integer.
                (Value::Int(old), Value::Int(new)) => *old = *new,
                (old, new) if old != new => *old = new.clone(),
                _ => {}
            }
        }
        self.space.accepts(&self.scratch)
    }

    /// Whether it may be asked for.
    pub fn is_open(&mut self, point: &[usize]) -> bool {
        self.allows(point) && !self.taken.contains(point)
    }

    pub fn take(&mut self, point: &[usize]) {
        if self.taken.insert(point.to_vec()) && self.listed.is_none() {
            self.frontier.push(point.to_vec());
        }
    }

    /// An open point, which the caller must take. `None` means that the search is over.
    pub fn next(&mut self, is_late: &dyn Fn() -> bool) -> Option<Point> {
        let (mut batch, mut misses) = (vec![(0, vec![0; self.sizes.len()]); BATCH], 0);
        while self.walk == Walk::Going {
            let count = self.steps(&mut batch);
            for (walked, point) in &batch[..count] {
                if self.is_open(point) {
                    self.walked = *walked;
                    return Some(point.clone());
                }
            }
            misses += BATCH as u64;
            if count < BATCH {
                self.walk = Walk::Done;
            } else if misses == MAX_MISSES && self.shuffle.is_some() {
                self.walk = Walk::Abandoned;
            } else if misses % 1024 == 0 && is_late() {
                return None;
            }
        }
        // Where valid points are too rare to hit, they tend to be next to each other.
        while self.walk == Walk::Abandoned
            && !is_late()
            && let Some(centre) = self.frontier.pop()
        {
            let mut open = self.neighbours(&centre);
            open.extend((0..256).filter_map(|_| self.mutant(&centre, 2, 1)));
            if let Some(point) = self.rng.choice(open) {
                self.frontier.push(centre);
                return Some(point);
            }
        }
        None
    }

    /// Whether it can find no open point, though there may be some.
    pub fn has_given_up(&self) -> bool {
        self.walk == Walk::Abandoned && self.frontier.is_empty()
    }

    /// Fills `batch` with the walk's next combinations, each with how far the walk has then come.
    /// It tells how many there were.
    fn steps(&mut self, batch: &mut [(u64, Point)]) -> usize {
        let Some(total) = self.total else {
            batch.iter_mut().for_each(|(_, point)| self.randomise(point));
            return batch.len();
        };
        let (bits, mut numbers, mut count) =
            (total.next_power_of_two().ilog2().max(4), [0; BATCH], 0);
        while self.walked < 1 << bits && count < BATCH {
            let number = self.shuffle.map_or(self.walked, |key| scramble(self.walked, bits, key));
            self.walked += 1;
            (numbers[count], batch[count].0) = (number, self.walked);
            count += usize::from(number < total);
        }
        batch[..count]
            .iter_mut()
            .zip(numbers)
            .for_each(|((_, it), number)| self.decode(number, it));
        count
    }

    /// Up to `count` open points at random, and whether they are all that there are.
    pub fn sample(&mut self, count: usize) -> (Vec<Point>, bool) {
        let (mut point, mut open) = (vec![0; self.sizes.len()], Vec::new());
        let Some(listed) = &self.listed else {
            for _ in 0..8 * count {
                self.randomise(&mut point);
                if open.len() == count {
                    break;
                } else if self.is_open(&point) {
                    open.push(point.clone());
                }
            }
            return (open, false);
        };
        let sample = self.rng.choose_multiple(listed, count).into_iter();
        (sample.filter(|&it| !self.taken.contains(it)).cloned().collect(), listed.len() <= count)
    }

    fn randomise(&mut self, point: &mut [usize]) {
        point
            .iter_mut()
            .zip(&self.sizes)
            .for_each(|(place, &size)| *place = self.rng.usize(..size));
    }

    /// The open points that differ from `centre` in one parameter.
    pub fn neighbours(&mut self, centre: &[usize]) -> Vec<Point> {
        let (mut point, mut open) = (centre.to_vec(), Vec::new());
        for axis in 0..centre.len() {
            let size = self.sizes[axis];
            for nth in 0..size.min(MAX_NEIGHBOURS) {
                point[axis] =
                    if size <= MAX_NEIGHBOURS { nth } else { self.shift(axis, centre[axis]) };
                if self.is_open(&point) {
                    open.push(point.clone());
                }
            }
            point[axis] = centre[axis];
        }
        open
    }

    /// An open point that differs from `centre` in up to `changes` parameters.
    pub fn mutant(&mut self, centre: &[usize], changes: usize, attempts: usize) -> Option<Point> {
        let mut point = centre.to_vec();
        for _ in 0..attempts {
            point.copy_from_slice(centre);
            for _ in 0..changes {
                let axis = self.rng.choice(0..centre.len())?;
                point[axis] = self.shift(axis, point[axis]);
            }
            if self.is_open(&point) {
                return Some(point);
            }
        }
        None
    }

    /// Another place on an axis. Each doubling of the distance is about as likely.
    fn shift(&mut self, axis: usize, place: usize) -> usize {
        let size = self.sizes[axis];
        let distance = (size as f64).powf(self.rng.f64()) as usize;
        (if self.rng.bool() { place + distance } else { place + size - distance }) % size
    }
}

/// Shuffles the numbers of `bits` bits: each step can be undone, so no two give the same.
fn scramble(mut number: u64, bits: u32, key: u64) -> u64 {
    for round in 0..4 {
        number = number.wrapping_add(key.rotate_right(16 * round));
        number = number.wrapping_mul(0x9E37_79B9_7F4A_7C15) & (u64::MAX >> (64 - bits));
        number ^= number >> (bits / 2);
    }
    number
}

#[test]
fn each_number_is_its_own_combination_in_the_largest_space() {
    let sizes = [999_983, 4, 1 << 20, 1, 1_048_573];
    let parameter = |space: Space<'static>, size: i64| space.parameter(&size.to_string(), 0..size);
    let domain = Domain::new(sizes.into_iter().fold(Space::new(), parameter), (0, 1), 0, false);
    let (total, mut rng, mut point) = (domain.total.unwrap(), Rng::with_seed(0), [0; 5]);
    for number in (0..999).flat_map(|nth| [nth, total - 1 - nth, rng.u64(..total)]) {
        domain.decode(number, &mut point);
        let digits = point.iter().zip(sizes);
        assert_eq!(digits.fold(0, |sum, (&place, size)| sum * size + place as i64), number as i64);
    }
}
