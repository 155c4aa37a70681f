//! The parameters, their values, and the conditions on them.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::{Context, Result, bail, ensure};
use heddle_tune::{Config, Space, Value};

use super::{Node, identifier};
use crate::tune::expression::{Expression, Item};

const MAX_PARAMETERS: usize = 256;
const MAX_VALUES: usize = 65_535;
/// The most combinations that are looked at to count them, and to find one for a default.
const MAX_COUNTED: u128 = 100_000_000;
const MAX_TRIED: usize = 1_000_000;
/// The most values that a list of configurations holds in all.
const MAX_LISTED: usize = 1 << 18;

#[derive(Default)]
pub struct Parameters {
    pub all: Vec<Parameter>,
    pub conditions: Vec<Expression>,
}

pub struct Parameter {
    pub name: String,
    /// The expression for its values.
    pub text: String,
    pub values: Vec<Value>,
    pub default: Option<Value>,
}

impl Parameter {
    /// Sets the default to the value that equals `item`, and tells whether there is one.
    pub fn set_default(&mut self, item: &Item) -> bool {
        let is_equal = |value: &&Value| match (Item::from(*value), item) {
            (Item::Text(own), Item::Text(text)) => own == *text,
            (own, _) => own.as_float().is_some_and(|own| Some(own) == item.as_float()),
        };
        self.default = self.values.iter().find(is_equal).cloned();
        self.default.is_some()
    }
}

impl Parameters {
    /// `node` is where the name stands.
    pub fn add(&mut self, name: &str, node: &Node, values: &Expression) -> Result<&mut Parameter> {
        let (name, place) = (identifier(name, node)?, &node.place);
        ensure!(self.all.len() < MAX_PARAMETERS, "{place}: over {MAX_PARAMETERS} parameters");
        ensure!(self.all.iter().all(|it| it.name != name), "{place}: `{name}` is given twice");
        let text = values.text.clone();
        let items = match values.evaluate(&Config::default())? {
            Item::List(items) => items,
            item => [item].into(),
        };
        let count = items.len();
        let is_sound = (1..=MAX_VALUES).contains(&count);
        ensure!(is_sound, "{place}: `{name}` has {count} values, and needs 1 to {MAX_VALUES}");
        let values: Result<Vec<_>> = items.iter().map(macro_value).collect();
        let mut values = values.with_context(|| format!("{place}: a value of `{name}`"))?;
        let mut seen = HashSet::new();
        values.retain(|value| seen.insert(value.clone()));
        Ok(self.all.push_mut(Parameter { name, text, values, default: None }))
    }

    pub fn names(&self) -> Vec<String> {
        self.all.iter().map(|it| it.name.clone()).collect()
    }

    /// With no constraint.
    pub fn space<'a>(&self) -> Space<'a> {
        self.all.iter().fold(Space::new(), |space, it| space.parameter(&it.name, it.values.clone()))
    }

    /// One condition may guard another: an error counts only if none of them is false.
    pub fn admits(&self, config: &Config) -> Result<bool> {
        let mut verdict = Ok(true);
        for condition in &self.conditions {
            match condition.holds(config) {
                Ok(false) => return Ok(false),
                holds => verdict = verdict.and(holds),
            }
        }
        verdict
    }

    /// The first configuration that meets the conditions, with each parameter's default tried first.
    pub fn default_config(&self) -> Result<Config> {
        let axes = self.all.iter().map(|Parameter { name, values, default, .. }| {
            let others = values.iter().filter(|&value| Some(value) != default.as_ref());
            (&**name, default.iter().chain(others).collect())
        });
        let mut found = None;
        self.walk(axes.collect(), MAX_TRIED, &mut |config| {
            found = Some(config.clone());
            Ok(ControlFlow::Break(()))
        })?;
        let place = self.conditions.first().map_or("", |it| &it.place);
        found.with_context(|| format!("{place}: no configuration meets the conditions"))
    }

    /// Visits each configuration that meets the conditions.
    pub fn for_each(&self, mut visit: impl FnMut(&Config) -> Result<()>) -> Result<()> {
        let axes = self.all.iter().map(axis).collect();
        self.walk(axes, usize::MAX, &mut |config| visit(config).map(ControlFlow::Continue))
    }

    /// Every configuration, if the conditions leave few and soon rule out the rest. A search that
    /// tried whole combinations at random might never meet them.
    pub fn few(&self) -> Option<Vec<Config>> {
        let (axes, mut configs) = (self.all.iter().map(axis).collect(), Vec::new());
        let walked = self.walk(axes, MAX_TRIED, &mut |config| {
            configs.push(config.clone());
            ensure!(configs.len() * self.all.len() <= MAX_LISTED);
            Ok(ControlFlow::Continue(()))
        });
        walked.ok().map(|()| configs)
    }

    /// How many configurations meet the conditions.
    pub fn count(&self) -> Result<u128> {
        let is_bound = |name| self.conditions.iter().any(|it| it.parameters.contains(name));
        let (bound, free): (Vec<_>, Vec<_>) = self.all.iter().partition(|it| is_bound(&it.name));
        let product = |parameters: &[&Parameter], start: u128| {
            parameters.iter().try_fold(start, |all, it| all.checked_mul(it.values.len() as u128))
        };
        ensure!(
            product(&bound, 1).is_some_and(|all| all <= MAX_COUNTED),
            "the conditions bear on over {MAX_COUNTED} combinations, which are too many to count"
        );
        let mut count = 0;
        self.walk(bound.into_iter().map(axis).collect(), usize::MAX, &mut |_| {
            count += 1;
            Ok(ControlFlow::Continue(()))
        })?;
        product(&free, count).context("there are too many configurations to count")
    }

    /// Goes through the combinations, and turns back as soon as a condition is false.
    fn walk(&self, axes: Vec<Axis>, max_steps: usize, visit: &mut Visit) -> Result<()> {
        let mut checks = vec![Vec::new(); axes.len() + 1];
        for condition in &self.conditions {
            let last =
                axes.iter().rposition(|axis| condition.parameters.iter().any(|it| it == axis.0));
            checks[last.map_or(0, |last| last + 1)].push(condition);
        }
        let config = Config::default();
        Walk { parameters: self, axes, checks, config, steps_left: max_steps }
            .descend(0, false, visit)
            .map(drop)
    }
}

type Axis<'a> = (&'a str, Vec<&'a Value>);
type Visit<'a> = dyn FnMut(&Config) -> Result<ControlFlow<()>> + 'a;

fn axis(parameter: &Parameter) -> Axis<'_> {
    (&parameter.name, parameter.values.iter().collect())
}

struct Walk<'a> {
    parameters: &'a Parameters,
    axes: Vec<Axis<'a>>,
    /// The conditions that can be decided once so many axes have a value.
    checks: Vec<Vec<&'a Expression>>,
    config: Config,
    steps_left: usize,
}

impl Walk<'_> {
    fn descend(
        &mut self,
        depth: usize,
        mut erred: bool,
        visit: &mut Visit,
    ) -> Result<ControlFlow<()>> {
        self.steps_left = (self.steps_left.checked_sub(1)).context(
            "the first combinations all break a condition: give a default that does not",
        )?;
        for condition in &self.checks[depth] {
            match condition.holds(&self.config) {
                Ok(false) => return Ok(ControlFlow::Continue(())),
                holds => erred |= holds.is_err(),
            }
        }
        if depth == self.axes.len() {
            // With no condition false, this gives the error.
            if erred {
                self.parameters.admits(&self.config)?;
            }
            return visit(&self.config);
        }
        for nth in 0..self.axes[depth].1.len() {
            let (name, values) = &self.axes[depth];
            self.config.set(name, values[nth].clone());
            if self.descend(depth + 1, erred, visit)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// A value that stays within the line of its `#define`.
fn macro_value(item: &Item) -> Result<Value> {
    Ok(match *item {
        Item::Int(number) => number.into(),
        Item::Float(number) if number.is_finite() => number.into(),
        Item::Bool(is_on) => is_on.into(),
        Item::Text(ref text) => {
            let marks = ["\\", "??/", "/*", "//", "R\""];
            ensure!(
                !text.contains(char::is_control) && !marks.iter().any(|mark| text.contains(mark)),
                "{text:?} has a line break, a backslash, a comment or a raw string"
            );
            (**text).into()
        }
        _ => bail!("it must be a finite number, a truth value or text"),
    })
}
