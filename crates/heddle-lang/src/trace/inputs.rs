//! Makes values from what the host gives: a launch's arguments, and constants.

use heddle_ir::{Compare, Const, FaultKind, Op, Space, Type, Value, Values};

use super::cells::Binding;
use super::place::{Cursor, Place, Pointer};
use super::{Flow, Tracer, Val};
use crate::shape::{Kind, Role, Shape};
use crate::syntax::{Definition, Pattern};

/// One scalar or buffer of a launch's arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// Known only at run time.
    Scalar,
    Constant(u64),
    Buffer {
        writable: bool,
    },
}

type Inputs<'a> = std::slice::Iter<'a, Input>;

/// One column of a buffer's items: its type, its offset, and the stride of each array, in bytes.
pub(crate) struct Member {
    pub ty: Type,
    pub offset: usize,
    pub strides: Vec<usize>,
}

/// The size of plain data on the host, and where its columns lie.
pub(crate) fn layout(shape: &Shape) -> Option<(usize, Vec<Member>)> {
    let (size, members) = match (shape.kind(), shape.role()) {
        (Kind::Scalar(ty), _) if *ty != Type::Bool => {
            (ty.size() as usize, vec![Member { ty: *ty, offset: 0, strides: Vec::new() }])
        }
        (Kind::Array(item, len), _) => {
            let (size, mut members) = layout(item)?;
            members.iter_mut().for_each(|member| member.strides.insert(0, size));
            (size.checked_mul(*len)?, members)
        }
        (_, Some(Role::Vector)) => layout(&shape.fields()[0].shape)?,
        (_, Some(Role::Tuple)) if shape.width() == 0 => (0, Vec::new()),
        (Kind::Record(record), Some(Role::Struct(about))) => {
            let mut members = Vec::new();
            for field in &record.fields {
                let (_, inner) =
                    layout(&field.shape).filter(|(size, _)| field.offset + size <= about.size)?;
                members.extend(
                    inner
                        .into_iter()
                        .map(|member| Member { offset: field.offset + member.offset, ..member }),
                );
            }
            (about.size, members)
        }
        _ => return None,
    };
    let is_aligned = |member: &Member| {
        member
            .strides
            .iter()
            .chain([&member.offset, &size])
            .all(|bytes| bytes % member.ty.size() as usize == 0)
    };
    members.iter().all(is_aligned).then_some((size, members))
}

impl Tracer {
    pub(super) fn arguments(
        &mut self,
        kernel: &'static Definition,
        shapes: &[fn(Type) -> Shape],
        inputs: &[Input],
    ) -> Flow<Vec<Place>> {
        let mut inputs = inputs.iter();
        let arguments = kernel.params.iter().zip(shapes).map(|(param, shape)| {
            let name = if let Pattern::Bind { variable, .. } = param.pattern {
                kernel.variables[variable]
            } else {
                ""
            };
            let shape = self.shape(*shape)?;
            self.lift(&shape, name, &mut inputs).map(Place::Value)
        });
        let arguments = arguments.collect::<Flow<_>>()?;
        if inputs.len() > 0 {
            self.bug("the number of a launch's arguments")
        } else {
            Ok(arguments)
        }
    }

    pub(super) fn lift_constant(&mut self, shape: &Shape, words: Vec<u64>) -> Flow<Val> {
        let inputs: Vec<_> = words.into_iter().map(Input::Constant).collect();
        self.lift(shape, "", &mut inputs.iter())
    }

    fn lift(&mut self, shape: &Shape, name: &str, inputs: &mut Inputs) -> Flow<Val> {
        self.check_width(shape)?;
        let mut leaves = Values::new();
        match shape.kind() {
            Kind::Scalar(ty) => leaves.push(match inputs.next() {
                Some(Input::Scalar) => self.add_scalar_param(*ty),
                Some(Input::Constant(bits)) => self.constant(Const::from_bits(*ty, *bits)),
                _ => return self.bug("a scalar argument"),
            }),
            Kind::Array(item, len) => (0..*len).try_for_each(|_| {
                self.lift(item, name, inputs).map(|item| leaves.extend(item.leaves))
            })?,
            Kind::Record(record) => {
                for (number, field) in record.fields.iter().enumerate() {
                    let is_absent = matches!(&record.role, Role::Enum(_, cases) if number > 0 && field.shape.has_references()
                        && self.known(leaves[0]).and_then(|tag| cases.get(tag as usize)).is_none_or(|case| !case.fields.contains(&number)));
                    let name = if matches!(record.role, Role::Struct(about) if about.name != "Tensor")
                    {
                        field.name
                    } else {
                        name
                    };
                    let field = if is_absent {
                        self.absent(&field.shape, inputs)?
                    } else {
                        self.lift(&field.shape, name, inputs)?
                    };
                    leaves.extend(field.leaves);
                }
            }
            Kind::Ref(target, _) => {
                let pointer = self.lift_target(target, name, inputs)?;
                leaves = self.reference(pointer).leaves;
            }
            Kind::Slice(_) | Kind::Text(_) => return self.bug("an argument's type"),
        }
        Ok(Val { shape: shape.clone(), leaves })
    }

    /// A field of another variant. The host pads its scalars, but not its references.
    fn absent(&mut self, shape: &Shape, inputs: &mut Inputs) -> Flow<Val> {
        let padded = shape
            .leaves()
            .iter()
            .filter(|leaf| leaf.purpose == crate::shape::Purpose::Data)
            .count();
        for _ in inputs.take(padded).filter(|input| **input == Input::Scalar) {
            self.add_scalar_param(Type::U32);
        }
        self.zero(shape)
    }

    fn lift_target(&mut self, target: &Shape, name: &str, inputs: &mut Inputs) -> Flow<Pointer> {
        let site = (0, inputs.len());
        match (target.kind(), inputs.as_slice().first()) {
            (Kind::Slice(item), Some(&Input::Buffer { writable })) => {
                inputs.next();
                self.buffer(name, item, writable)
            }
            (Kind::Slice(item), Some(&Input::Constant(len))) => {
                inputs.next();
                let items = self.lift(&item.clone().array(len as usize), name, inputs)?;
                Ok(Pointer {
                    shape: target.clone(),
                    ..self.spill(name, items, Binding::Immutable)?
                })
            }
            (Kind::Slice(_), _) => self.error(
                "a slice of the host's can only be a `#[comptime]` argument: put it in a buffer",
            ),
            (_, Some(&Input::Buffer { writable }))
                if target.width() > 0 && !target.has_references() =>
            {
                inputs.next();
                let items = self.buffer(name, target, writable)?;
                let (len, first) = (self.len(&items)?, self.usize(0));
                let is_single = self.compare_with(Compare::Eq, len, 1);
                let text = format!("`{name}` is one item, and was given a buffer of {{}}");
                self.require(is_single, FaultKind::OutOfRange, &text, &[len])?;
                self.item(&items, first)
            }
            _ => {
                let val = self.lift(target, name, inputs)?;
                let binding = if val.shape.has_references() {
                    Binding::Steady(site)
                } else {
                    Binding::Immutable
                };
                self.spill(name, val, binding)
            }
        }
    }

    fn buffer(&mut self, name: &str, item: &Shape, writable: bool) -> Flow<Pointer> {
        let (size, members) = self.plain_layout(item)?;
        let ty =
            members.iter().map(|member| member.ty).max_by_key(|ty| ty.size()).unwrap_or(Type::U8);
        let Ok(item_size) = u32::try_from(size) else {
            return self.error("an item of a buffer must be under 4 GiB");
        };
        let memory = self.add_memory(name, ty, Space::Buffer { writable, item_size });
        let (index, start, named) = (self.index_type(), self.usize(0), self.memory_value(memory));
        let len = self.pure(Op::Length(memory), &[], index);
        self.overlay(item, named, start, 1, len).inspect(|items| self.describe_memories(items))
    }

    pub(crate) fn plain_layout(&self, item: &Shape) -> Flow<(usize, Vec<Member>)> {
        let found = layout(item).filter(|(size, _)| *size > 0);
        found.map_or_else(|| self.error("these items must be plain data: numbers, and arrays and `#[repr(C)]` structs of them, with no field misaligned"), Ok)
    }

    /// A slice of plain data that starts `start` units of `unit` bytes into a memory. That must
    /// be a multiple of each column's size.
    pub(crate) fn overlay(
        &mut self,
        item: &Shape,
        memory: Value,
        start: Value,
        unit: u32,
        len: Value,
    ) -> Flow<Pointer> {
        let (size, members) = self.plain_layout(item)?;
        let cursors = members.into_iter().map(|member| {
            let own = member.ty.size();
            let start = match own > unit {
                true => self.binary_with(heddle_ir::Binary::Div, start, (own / unit).into()),
                false => self.binary_with(heddle_ir::Binary::Mul, start, (unit / own).into()),
            };
            let index = self.binary_with(
                heddle_ir::Binary::Add,
                start,
                member.offset as i128 / i128::from(own),
            );
            let strides = [size]
                .into_iter()
                .chain(member.strides)
                .map(|bytes| self.usize(bytes / own as usize))
                .collect();
            Cursor { memory, index, strides }
        });
        Ok(Pointer { cursors: cursors.collect(), shape: item.clone().slice(), len: Some(len) })
    }
}
