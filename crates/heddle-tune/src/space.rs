//! Parameters, their values, and the constraints on them.

use std::collections::{HashMap, HashSet};
use std::fmt;

use crate::sort::sort;
use crate::{Config, Error, ErrorKind, Result, Value};

/// A configuration, as the place of each value among its parameter's.
pub(crate) type Point = Vec<usize>;

type Constraint<'a> = Box<dyn Fn(&Config) -> bool + 'a>;

const MAX_PARAMETERS: usize = 256;
const MAX_VALUES: usize = 1 << 20;

/// Every combination of some parameters' values that meets some constraints.
///
/// It may have 256 parameters of 2²⁰ values each, as a large space is never listed.
#[derive(Default)]
pub struct Space<'a> {
    pub(crate) parameters: Vec<(String, Vec<Value>)>,
    /// In order, the only points that there are, if they were given one by one.
    pub(crate) members: Option<Vec<Point>>,
    constraints: Vec<Constraint<'a>>,
}

impl<'a> Space<'a> {
    /// With no parameters, and so one configuration, which is empty.
    pub fn new() -> Self {
        Self::default()
    }

    /// Of just these configurations, however few of their values' combinations they are.
    ///
    /// It fails if they differ in their parameters. It takes constraints, but no more parameters.
    pub fn from_configs<'c>(configs: impl IntoIterator<Item = &'c Config>) -> Result<Self> {
        Self::listing(&configs.into_iter().collect::<Vec<_>>())
    }

    fn listing(configs: &[&Config]) -> Result<Self> {
        let (mut space, mut members) = (Self::new(), vec![Point::new(); configs.len()]);
        let Some(first) = configs.first() else { return Ok(space.constraint(|_| false)) };
        let is_like = |config: &Config| {
            config.iter().len() == first.iter().len()
                && first.iter().all(|(name, _)| config.get(name).is_some())
        };
        if let Some(odd) = configs.iter().find(|config| !is_like(config)) {
            let message = format!("`{first}` and `{odd}` differ in their parameters");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        for (name, _) in first.iter() {
            let column: Vec<_> = configs.iter().filter_map(|config| config.get(name)).collect();
            let (mut values, mut seen) = (column.clone(), HashSet::new());
            values.retain(|&value| seen.insert(value));
            let number = |value: &Value| value.as_float().unwrap_or(f64::INFINITY);
            sort(&mut values, |a, b| number(a).total_cmp(&number(b)));
            let places: HashMap<_, _> = values.iter().copied().zip(0..).collect();
            members.iter_mut().zip(column).for_each(|(point, value)| point.push(places[value]));
            space.parameters.push((name.into(), values.into_iter().cloned().collect()));
        }
        sort(&mut members, Point::cmp);
        members.dedup();
        Ok(Self { members: Some(members), ..space })
    }

    /// With one more parameter. A value that is given twice counts once.
    pub fn parameter(self, name: &str, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        self.with(name, values.into_iter().take(MAX_VALUES + 1).map(Into::into).collect())
    }

    fn with(mut self, name: &str, mut values: Vec<Value>) -> Self {
        if values.len() <= MAX_VALUES {
            let mut seen = HashSet::new();
            values.retain(|value| seen.insert(value.clone()));
        }
        self.parameters.push((name.into(), values));
        self
    }

    /// With only the configurations that `holds` accepts. It may be called millions of times, and
    /// only with configurations that meet the constraints before it.
    pub fn constraint(mut self, holds: impl Fn(&Config) -> bool + 'a) -> Self {
        self.constraints.push(Box::new(holds));
        self
    }

    /// Whether `config` has a listed value for each parameter, has no other parameter, and meets
    /// the constraints.
    pub fn contains(&self, config: &Config) -> bool {
        self.point(config).is_some() && self.accepts(config)
    }

    pub(crate) fn is_constrained(&self) -> bool {
        !self.constraints.is_empty()
    }

    pub(crate) fn accepts(&self, config: &Config) -> bool {
        self.constraints.iter().all(|holds| holds(config))
    }

    pub(crate) fn point(&self, config: &Config) -> Option<Point> {
        let point = self.project(config).filter(|point| point.len() == config.iter().len())?;
        self.members.as_ref().is_none_or(|it| it.binary_search(&point).is_ok()).then_some(point)
    }

    /// Like [`Self::point`], but it overlooks parameters that this space lacks, and its members.
    pub(crate) fn project(&self, config: &Config) -> Option<Point> {
        let place = |(name, values): &(String, Vec<Value>)| {
            let value = config.get(name)?;
            values.iter().position(|own| own == value)
        };
        self.parameters.iter().map(place).collect()
    }

    pub(crate) fn config(&self, point: &[usize]) -> Config {
        let pairs = self.parameters.iter().zip(point);
        pairs.map(|((name, values), &place)| (name, values[place].clone())).collect()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |message: String| Err(Error::new(ErrorKind::InvalidInput, message));
        if self.parameters.len() > MAX_PARAMETERS {
            return refuse(format!("a space may have at most {MAX_PARAMETERS} parameters"));
        }
        if self.members.as_ref().is_some_and(|it| it[0].len() != self.parameters.len()) {
            return refuse("a space of given configurations takes no more parameters".into());
        }
        let mut names = HashSet::new();
        for (name, values) in &self.parameters {
            if !names.insert(name) {
                return refuse(format!("the parameter `{name}` is given twice"));
            } else if values.is_empty() {
                return refuse(format!("the parameter `{name}` has no values"));
            } else if values.len() > MAX_VALUES {
                return refuse(format!("the parameter `{name}` has over {MAX_VALUES} values"));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Space<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Space").field("parameters", &self.parameters).finish_non_exhaustive()
    }
}
