//! The length of an iterator, and its item at any position.

use heddle_ir::{Binary, Compare, Value};

use super::{ARGUMENT, Adapter, SOURCE, TAKEN};
use crate::shape::Role;
use crate::trace::{Flow, Place, Tracer, Val};

/// A range of integers, as its first and last, or first and one past its last.
pub(super) struct Ends {
    pub start: Value,
    pub end: Value,
    pub inclusive: bool,
}

/// `start..`, which wraps as in a release build.
pub(super) fn is_endless(range: &Place) -> bool {
    range.shape().fields().len() == 1
}

impl Tracer {
    pub(super) fn ends(&mut self, range: &Place) -> Flow<Ends> {
        let range = self.read(range.clone())?;
        let (Some(&Role::Range { inclusive }), Some(start)) =
            (range.shape.role(), range.end_of_range("start"))
        else {
            return self.bug("a range");
        };
        let greatest = self.ty(start).range().1;
        let (end, inclusive) = match range.end_of_range("end") {
            Some(end) => (end, inclusive),
            None => (self.builder.int(self.builder.ty(start), greatest), true),
        };
        if inclusive && self.as_const(end).is_some_and(|end| end.to_int() < greatest) {
            return Ok(Ends {
                start,
                end: self.binary_with(Binary::Add, end, 1),
                inclusive: false,
            });
        }
        Ok(Ends { start, end, inclusive })
    }

    /// `end - start` as a `usize`, where `start <= end`.
    pub(super) fn distance(&mut self, start: Value, end: Value) -> Value {
        let (unsigned, difference) = (self.ty(start).unsigned(), self.difference(end, start));
        let difference = self.cast(difference, unsigned);
        self.as_index(difference)
    }

    /// `start + offset`, for a `usize` offset that stays within the type.
    pub(super) fn offset(&mut self, start: Value, offset: Value) -> Value {
        let offset = self.builder.cast(offset, self.builder.ty(start));
        self.binary(Binary::Add, start, offset)
    }

    /// How many items are left, up to `usize::MAX`.
    pub(crate) fn remaining(&mut self, iterator: &Place) -> Flow<Value> {
        let Some(adapter) = iterator.shape().adapter() else {
            if is_endless(iterator) {
                return Ok(self.usize(usize::MAX));
            }
            let Ends { start, end, inclusive } = self.ends(iterator)?;
            let (any, zero) = (
                self.compare(if inclusive { Compare::Le } else { Compare::Lt }, start, end),
                self.usize(0),
            );
            let mut len = self.distance(start, end);
            if inclusive {
                let capped = self.binary_with(Binary::Min, len, -2);
                len = self.binary_with(Binary::Add, capped, 1);
            }
            return Ok(if self.ty(start).is_unsigned() && self.known(start) == Some(0) {
                len
            } else {
                self.select(any, len, zero)
            });
        };
        let [source, argument] = [SOURCE, ARGUMENT].map(|number| self.field(iterator, number));
        let inner = match self.peel(source.clone())? {
            Place::Memory(items) if source.shape().depth() > 0 => self.len(&items)?,
            _ => self.remaining(&source)?,
        };
        let number = |tracer: &mut Self| tracer.read(argument.clone()).map(|number| number.one());
        let whole = match adapter {
            Adapter::Zip => {
                self.remaining(&argument).map(|other| self.binary(Binary::Min, inner, other))?
            }
            Adapter::Take => number(self).map(|limit| self.binary(Binary::Min, inner, limit))?,
            Adapter::Skip => number(self).map(|skipped| self.less(inner, skipped))?,
            Adapter::ChunksExact => {
                number(self).map(|size| self.binary(Binary::Div, inner, size))?
            }
            Adapter::Windows => {
                let overlap = number(self).map(|size| self.binary_with(Binary::Sub, size, 1))?;
                self.less(inner, overlap)
            }
            Adapter::Chunks | Adapter::StepBy => {
                let size = number(self)?;
                let (whole, spare) =
                    (self.binary(Binary::Div, inner, size), self.binary(Binary::Rem, inner, size));
                let partial = self.binary_with(Binary::Min, spare, 1);
                self.binary(Binary::Add, whole, partial)
            }
            _ => inner,
        };
        let taken = self.read_field(iterator, TAKEN)?.one();
        Ok(self.binary(Binary::Sub, whole, taken))
    }

    /// Takes up to `count` items off the front at once, unless that would skip a closure's calls.
    pub(crate) fn jump(&mut self, iterator: &Place, count: Value) -> Flow<bool> {
        let shape = iterator.shape();
        let counter = match shape.adapter() {
            // A loop takes its items from its source.
            Some(Adapter::Copied) => {
                let source = self.field(iterator, SOURCE);
                return self.jump(&source, count);
            }
            Some(_) if shape.has_positions() && !shape.draws_from(&[Adapter::Map]) => TAKEN,
            None if matches!(shape.role(), Some(Role::Range { inclusive: false })) => 0,
            _ => return Ok(false),
        };
        let (left, counter) = (self.remaining(iterator)?, self.field(iterator, counter));
        let (before, count) = (self.read(counter.clone())?, self.binary(Binary::Min, count, left));
        let after = self.offset(before.one(), count);
        self.write(&counter, self.scalar(after)).map(|()| true)
    }

    /// `a - b`, or zero.
    fn less(&mut self, a: Value, b: Value) -> Value {
        let b = self.binary(Binary::Min, a, b);
        self.binary(Binary::Sub, a, b)
    }

    /// The item at a position among those that are left, which must be fewer.
    pub(super) fn nth(&mut self, iterator: &Place, position: Value) -> Flow<Val> {
        let Some(adapter) = iterator.shape().adapter() else {
            let start = self.ends(iterator)?.start;
            return self.give(|tracer| tracer.offset(start, position));
        };
        let [source, argument] = [SOURCE, ARGUMENT].map(|number| self.field(iterator, number));
        let taken = self.read_field(iterator, TAKEN)?.one();
        let position = self.binary(Binary::Add, position, taken);
        let combined = |tracer: &mut Self, op| {
            tracer.read(argument.clone()).map(|number| tracer.binary(op, position, number.one()))
        };
        match adapter {
            Adapter::Enumerate => {
                Ok(Val::tuple([self.scalar(position), self.nth(&source, position)?]))
            }
            Adapter::Zip => {
                Ok(Val::tuple([self.nth(&source, position)?, self.nth(&argument, position)?]))
            }
            Adapter::Rev if source.shape().adapter().is_none() => {
                let Ends { end, inclusive, .. } = self.ends(&source)?;
                let (last, ty) =
                    (self.binary_with(Binary::Sub, end, (!inclusive).into()), self.ty(end));
                let back = self.cast(position, ty);
                self.give(|tracer| tracer.binary(Binary::Sub, last, back))
            }
            Adapter::Rev => {
                let len = self.remaining(&source)?;
                let last = self.binary_with(Binary::Sub, len, 1);
                let position = self.binary(Binary::Sub, last, position);
                self.nth(&source, position)
            }
            Adapter::StepBy => {
                combined(self, Binary::Mul).and_then(|position| self.nth(&source, position))
            }
            Adapter::Skip => {
                combined(self, Binary::Add).and_then(|position| self.nth(&source, position))
            }
            Adapter::Take => self.nth(&source, position),
            Adapter::Copied | Adapter::Map => self
                .nth(&source, position)
                .and_then(|item| self.transform(adapter, &argument, item)),
            Adapter::Items | Adapter::Chunks | Adapter::ChunksExact | Adapter::Windows => {
                let items = self.read(source).and_then(|items| self.pointee(&items))?;
                if adapter == Adapter::Items {
                    return self.item(&items, position).map(|item| self.reference(item));
                }
                let start = if adapter == Adapter::Windows {
                    position
                } else {
                    combined(self, Binary::Mul)?
                };
                let mut len = self.read(argument)?.one();
                if adapter == Adapter::Chunks {
                    let left =
                        self.len(&items).map(|whole| self.binary(Binary::Sub, whole, start))?;
                    len = self.binary(Binary::Min, len, left);
                }
                self.part(&items, start, len).map(|part| self.reference(part))
            }
            _ => self.bug("an iterator"),
        }
    }
}
