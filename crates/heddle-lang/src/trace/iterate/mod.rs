//! Iterators.
//!
//! Most have a length and an item for each position, so a loop over any stack of adapters is one
//! counted loop. Those that do not, such as `filter`, pass the items of what they wrap on to the
//! loop's body.

mod loops;
mod positions;

use heddle_ir::{Binary, Compare, FaultKind, Value};

use super::cells::Binding;
use super::{Flow, Place, Tracer, Val};
use crate::shape::{Kind, Role, Shape};

/// An iterator's fields are its source, then its argument if it has one, then how many items have
/// been taken from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Adapter {
    /// Of a slice, by reference.
    Items,
    Chunks,
    ChunksExact,
    Windows,
    Enumerate,
    Zip,
    Rev,
    StepBy,
    Skip,
    Take,
    Copied,
    Map,
    Filter,
    FilterMap,
    FlatMap,
    Flatten,
    TakeWhile,
    Chain,
}

const SOURCE: usize = 0;
const ARGUMENT: usize = 1;
const TAKEN: usize = 2;

type Body<'a> = &'a mut dyn FnMut(&mut Tracer, Val) -> Flow<()>;

/// How a loop goes through an iterator.
#[derive(Clone, Copy)]
struct Walk {
    unroll: bool,
    /// The iterator is borrowed, and must be left with the items that the loop did not take.
    advance: bool,
}

impl Shape {
    fn adapter(&self) -> Option<Adapter> {
        if let Some(Role::Iterator(adapter)) = self.role() { Some(*adapter) } else { None }
    }

    /// Whether this iterator or one that it draws from is of these kinds.
    fn draws_from(&self, kinds: &[Adapter]) -> bool {
        self.adapter().is_some_and(|adapter| {
            kinds.contains(&adapter)
                || self.fields().iter().any(|field| field.shape.draws_from(kinds))
        })
    }

    fn has_positions(&self) -> bool {
        use Adapter::*;
        !self.draws_from(&[Filter, FilterMap, FlatMap, Flatten, TakeWhile, Chain])
    }

    /// Whether going through it changes more than its position.
    fn has_state(&self) -> bool {
        !self.has_positions() || self.has_stateful_closure()
    }
}

impl Tracer {
    /// Wraps an iterator, or a slice for the adapters that read one.
    pub(crate) fn adapt(
        &mut self,
        adapter: Adapter,
        mut source: Val,
        mut argument: Val,
    ) -> Flow<Val> {
        use Adapter::*;
        if !matches!(adapter, Items | Chunks | ChunksExact | Windows) {
            source = self.owned_iterator(source)?;
        }
        match adapter {
            Zip | Chain => argument = self.owned_iterator(argument)?,
            Chunks | ChunksExact | Windows | StepBy => {
                let nonzero = self.compare_with(Compare::Ne, argument.one(), 0);
                self.require(
                    nonzero,
                    FaultKind::Panic,
                    if adapter == StepBy { "the step is zero" } else { "the size is zero" },
                    &[],
                )?;
            }
            _ => {}
        }
        if matches!(adapter, Zip | Rev | StepBy | Skip | Take)
            && !(source.shape.has_positions() && argument.shape.has_positions())
        {
            return self.error("in a kernel, `zip`, `rev`, `step_by`, `skip` and `take` must come before `filter`, `filter_map`, `flat_map`, `flatten`, `take_while` and `chain`");
        }
        // std would call the closure for the items that are left out.
        let drops_items = matches!(adapter, StepBy | Skip)
            || (adapter == Rev && source.shape.draws_from(&[Zip, Take]));
        if drops_items && source.shape.draws_from(&[Map]) {
            return self.error("in a kernel, put `map` after this adapter, which leaves items out; for a `pipeline`, change its steps instead");
        }
        let taken = self.give(|tracer| tracer.usize(0))?;
        Ok(Val::record(
            "iterator",
            Role::Iterator(adapter),
            [("", source), ("", argument), ("", taken)],
        ))
    }

    /// `into_iter`.
    pub(crate) fn iterator(&mut self, val: Val) -> Flow<Val> {
        let mut target = &val.shape;
        while let Kind::Ref(inner, _) = target.kind() {
            target = inner;
        }
        match (target.kind(), target.role()) {
            (_, Some(Role::Iterator(_) | Role::Range { .. })) => Ok(val),
            (Kind::Array(..) | Kind::Slice(_), _) => {
                let by_value = val.shape.depth() == 0;
                let items = self.peel(Place::Value(val))?;
                let items = self.address(items, false)?;
                // An iterator that owns its array can outlive the round that made it.
                items.cursors.iter().filter(|_| by_value).for_each(|cursor| self.hand_out(cursor));
                let items = self.reference(items);
                let items = self.adapt(Adapter::Items, items, Val::unit())?;
                if by_value { self.adapt(Adapter::Copied, items, Val::unit()) } else { Ok(items) }
            }
            _ => self.error("kernels loop over ranges, arrays, slices and their iterators: write `while let` for anything else"),
        }
    }

    fn owned_iterator(&mut self, val: Val) -> Flow<Val> {
        let iterator = self.iterator(val)?;
        if iterator.shape.depth() > 0 {
            return self
                .error("in a kernel, an adapter takes its iterator by value, and not by `&mut`");
        }
        Ok(iterator)
    }

    /// A `for` loop.
    pub(super) fn for_each(&mut self, items: Val, unroll: bool, body: Body) -> Flow<()> {
        let iterator = self.iterator(items)?;
        let walk = Walk { unroll, advance: iterator.shape.depth() > 0 };
        let place = match walk.advance {
            true => self.peel(Place::Value(iterator))?,
            false if iterator.shape.has_state() => {
                Place::Memory(self.spill("", iterator, Binding::Steady((1, self.span.index())))?)
            }
            false => Place::Value(iterator),
        };
        self.walk(&place, walk, body)
    }

    fn walk(&mut self, iterator: &Place, walk: Walk, body: Body) -> Flow<()> {
        let Some(adapter) = iterator.shape().adapter() else {
            return self.walk_range(iterator, walk, body);
        };
        let [source, argument, taken] =
            [SOURCE, ARGUMENT, TAKEN].map(|number| self.field(iterator, number));
        match adapter {
            Adapter::Copied | Adapter::Map => self.walk(&source, walk, &mut |tracer, item| {
                let item = tracer.transform(adapter, &argument, item)?;
                body(tracer, item)
            }),
            Adapter::Filter => self.walk(&source, walk, &mut |tracer, item| {
                let seen = tracer.borrow(Place::Value(item.clone()), false)?;
                let keep = tracer.call(argument.clone(), vec![seen])?.one();
                tracer.when(keep, |tracer| body(tracer, item))
            }),
            Adapter::FilterMap => self.walk(&source, walk, &mut |tracer, item| {
                let option = tracer.call(argument.clone(), vec![item])?;
                let keep = tracer.is_variant(option.one(), 1);
                tracer.when(keep, |tracer| body(tracer, option.field(1)))
            }),
            Adapter::TakeWhile => {
                let whole = self.scope(|tracer, end| {
                    // What it has taken is the item that failed the test.
                    let failed = tracer.read(taken.clone())?.one();
                    let is_open = tracer.compare_with(Compare::Eq, failed, 0);
                    tracer.unless(is_open, |tracer| tracer.leave(end, Val::unit()))?;
                    tracer.walk(&source, walk, &mut |tracer, item| {
                        let seen = tracer.borrow(Place::Value(item.clone()), false)?;
                        let keep = tracer.call(argument.clone(), vec![seen])?.one();
                        tracer.unless(keep, |tracer| {
                            tracer.bump(&taken).and_then(|_| tracer.leave(end, Val::unit()))
                        })?;
                        body(tracer, item)
                    })?;
                    Ok(Val::unit())
                });
                whole.map(drop)
            }
            Adapter::FlatMap | Adapter::Flatten if walk.advance => self.error(
                "in a kernel, `flat_map` and `flatten` can only be gone through whole, as by `for` or `sum`",
            ),
            Adapter::FlatMap => self.walk(&source, walk, &mut |tracer, item| {
                let inner = tracer.call(argument.clone(), vec![item])?;
                tracer.for_each(inner, walk.unroll, body)
            }),
            Adapter::Flatten => self.walk(&source, walk, &mut |tracer, inner| {
                tracer.for_each(inner, walk.unroll, body)
            }),
            Adapter::Chain => {
                self.walk(&source, walk, body).and_then(|()| self.walk(&argument, walk, body))
            }
            Adapter::Enumerate if !iterator.shape().has_positions() => {
                self.walk(&source, walk, &mut |tracer, item| {
                    let number = tracer.bump(&taken)?;
                    body(tracer, Val::tuple([tracer.scalar(number), item]))
                })
            }
            _ => self.walk_positions(iterator, walk, body),
        }
    }

    fn transform(&mut self, adapter: Adapter, function: &Place, item: Val) -> Flow<Val> {
        if adapter == Adapter::Map {
            return self.call(function.clone(), vec![item]);
        }
        let item = self.dereference(Place::Value(item))?;
        self.read(item)
    }

    /// Adds one to a number in memory, and gives what it was.
    fn bump(&mut self, counter: &Place) -> Flow<Value> {
        let before = self.read(counter.clone())?.one();
        let after = self.binary_with(Binary::Add, before, 1);
        self.write(counter, self.scalar(after)).map(|()| before)
    }
}
