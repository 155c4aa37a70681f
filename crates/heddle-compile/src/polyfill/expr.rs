//! Arithmetic notation for building IR, so that an expansion reads like its formula.

use std::cell::{RefCell, RefMut};
use std::ops;

use heddle_ir::{Binary, Builder, Compare, Const, Exit, MemoryId, Op, Space, Type, Unary};
use heddle_ir::{Value, Values};

/// Hides the lifetime of a borrowed builder, which would else be in every signature.
pub trait Emit {
    fn builder(&self) -> RefMut<'_, Builder>;
}

impl Emit for RefCell<&mut Builder> {
    fn builder(&self) -> RefMut<'_, Builder> {
        RefMut::map(self.borrow_mut(), |builder| &mut **builder)
    }
}

/// A value, on which operators append instructions.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    emit: &'a dyn Emit,
    pub value: Value,
}

/// An expression, or a number that takes the type of the expression beside it.
pub trait Operand<'a>: Copy {
    fn beside(self, other: Expr<'a>) -> Expr<'a>;
}

impl<'a> Operand<'a> for Expr<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, other: Expr<'a>) -> Expr<'a> {
        other.constant(Const::float(other.ty(), self))
    }
}

impl<'a> Operand<'a> for u64 {
    fn beside(self, other: Expr<'a>) -> Expr<'a> {
        other.constant(Const::from_bits(other.ty(), self))
    }
}

impl<'a> Expr<'a> {
    pub fn new(emit: &'a dyn Emit, value: Value) -> Self {
        Self { emit, value }
    }

    pub fn ty(self) -> Type {
        self.emit.builder().ty(self.value)
    }

    pub fn as_const(self) -> Option<Const> {
        self.emit.builder().as_const(self.value)
    }

    pub fn constant(self, constant: impl Into<Const>) -> Self {
        Self::new(self.emit, self.emit.builder().constant(constant))
    }

    /// A number of the same type.
    pub fn like(self, number: impl Operand<'a>) -> Self {
        number.beside(self)
    }

    /// A pure operation whose first argument is `self`.
    pub fn apply(self, op: Op, rest: &[Self], ty: Type) -> Self {
        let args: Values = [self].iter().chain(rest).map(|arg| arg.value).collect();
        Self::new(self.emit, self.emit.builder().pure(op, &args, ty))
    }

    pub fn unary(self, op: Unary) -> Self {
        self.apply(Op::Unary(op), &[], self.ty())
    }

    pub fn binary(self, op: Binary, other: impl Operand<'a>) -> Self {
        self.apply(Op::Binary(op), &[other.beside(self)], self.ty())
    }

    pub fn cast(self, to: Type) -> Self {
        self.apply(Op::Cast, &[], to)
    }

    pub fn bitcast(self, to: Type) -> Self {
        self.apply(Op::Bitcast, &[], to)
    }

    pub fn bits(self) -> Self {
        self.bitcast(self.ty().unsigned())
    }

    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    pub fn copysign(self, sign: Self) -> Self {
        self.binary(Binary::CopySign, sign)
    }

    pub fn fma(self, b: impl Operand<'a>, c: impl Operand<'a>) -> Self {
        self.apply(Op::Fma, &[b.beside(self), c.beside(self)], self.ty())
    }

    fn compare(self, op: Compare, other: impl Operand<'a>) -> Self {
        self.apply(Op::Compare(op), &[other.beside(self)], Type::Bool)
    }

    pub fn eq(self, other: impl Operand<'a>) -> Self {
        self.compare(Compare::Eq, other)
    }

    pub fn ne(self, other: impl Operand<'a>) -> Self {
        self.compare(Compare::Ne, other)
    }

    pub fn lt(self, other: impl Operand<'a>) -> Self {
        self.compare(Compare::Lt, other)
    }

    pub fn gt(self, other: impl Operand<'a>) -> Self {
        other.beside(self).lt(self)
    }

    /// `self`, except that it is `other` where the condition holds.
    pub fn unless(self, condition: Self, other: impl Operand<'a>) -> Self {
        condition.apply(Op::Select, &[other.beside(self), self], self.ty())
    }

    /// Like [`Expr::unless`], but `other` is computed only if some lane needs it.
    pub fn unless_rarely(self, condition: Self, other: impl FnOnce() -> Self) -> Self {
        condition.rarely(|| [other()], [self])[0]
    }

    /// What `rare` gives where this condition holds, and else `usual`.
    pub fn rarely<const N: usize>(
        self,
        rare: impl FnOnce() -> [Self; N],
        usual: [Self; N],
    ) -> [Self; N] {
        let types = usual.map(Self::ty);
        self.emit.builder().begin_block(&[]);
        let rare = Exit::Yield(values(rare()));
        let mut b = self.emit.builder();
        let arms = vec![b.end_block(rare), b.block(&[], |_, _| Exit::Yield(values(usual)))];
        self.siblings(&b.construct(Op::If, &[self.value], arms, &types))
    }

    /// Replaces `state` with what `step` makes of it, for as long as it passes the test.
    #[cfg(feature = "wgsl")]
    pub fn iterate<const N: usize>(
        state: [Self; N],
        goes_on: impl FnOnce([Self; N]) -> Self,
        step: impl FnOnce([Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let (first, types) = (state[0], state.map(Self::ty));
        let label = first.emit.builder().new_label();
        let round = first.siblings(&first.emit.builder().begin_block(&types));
        let is_done = (!goes_on(round)).value;
        first.emit.builder().when(is_done, |_| Exit::Break(label, values(round)));
        let next = Exit::Continue(label, values(step(round)));
        let mut b = first.emit.builder();
        let body = b.end_block(next);
        first.siblings(&b.construct(Op::Loop(label), &values(state), vec![body], &types))
    }

    fn siblings<const N: usize>(self, values: &[Value]) -> [Self; N] {
        std::array::from_fn(|index| Self::new(self.emit, values[index]))
    }

    /// The entry of a table at this index.
    pub fn look_up(self, table: Vec<u64>, ty: Type) -> Self {
        let (mut b, table) = (self.emit.builder(), Space::Constant(table));
        let known = b.memories.iter().position(|it| it.ty == ty && it.space == table);
        let memory = known.map_or_else(|| b.add_memory("", ty, table), |at| MemoryId(at as u32));
        Self::new(self.emit, b.load(memory, self.value, ty))
    }

    /// NaN stays NaN.
    pub fn at_most(self, limit: f64) -> Self {
        self.unless(self.gt(limit), limit)
    }

    /// NaN stays NaN.
    pub fn at_least(self, limit: f64) -> Self {
        self.unless(self.lt(limit), limit)
    }
}

fn values<const N: usize>(list: [Expr; N]) -> Values {
    list.iter().map(|each| each.value).collect()
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<'a, T: Operand<'a>> ops::$name<T> for Expr<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$op, other)
            }
        }

        impl<'a> ops::$name<Expr<'a>> for f64 {
            type Output = Expr<'a>;

            fn $method(self, other: Expr<'a>) -> Expr<'a> {
                self.beside(other).binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem, BitAnd bitand And,
    BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr
);

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}
