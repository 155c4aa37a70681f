//! Shorthands for the code that lowering writes.

use heddle_ir::{Binary, Builder, Compare, Const, Exit, Hardware, Item, Op, Type, Value, Values};

/// The integer operations are for unsigned values, and their results have the first one's type.
pub trait Shorthands {
    fn builder(&mut self) -> &mut Builder;

    fn word(&mut self, number: u32) -> Value {
        self.builder().constant(number)
    }

    fn zero(&mut self, ty: Type) -> Value {
        self.builder().constant(Const::zero(ty))
    }

    fn add(&mut self, x: Value, y: Value) -> Value {
        self.builder().binary(Binary::Add, x, y)
    }

    fn mul(&mut self, x: Value, y: Value) -> Value {
        self.builder().binary(Binary::Mul, x, y)
    }

    fn plus(&mut self, x: Value, number: u32) -> Value {
        self.builder().binary_with(Binary::Add, x, number.into())
    }

    fn times(&mut self, x: Value, number: u32) -> Value {
        self.builder().binary_with(Binary::Mul, x, number.into())
    }

    /// `x + y * number`.
    fn step(&mut self, x: Value, y: Value, number: u32) -> Value {
        let product = self.times(y, number);
        self.add(x, product)
    }

    fn over(&mut self, x: Value, number: u32) -> Value {
        match number.is_power_of_two() {
            true => self.builder().binary_with(Binary::Shr, x, number.ilog2().into()),
            false => self.builder().binary_with(Binary::Div, x, number.into()),
        }
    }

    fn modulo(&mut self, x: Value, number: u32) -> Value {
        match number.is_power_of_two() {
            true => self.builder().binary_with(Binary::And, x, (number - 1).into()),
            false => self.builder().binary_with(Binary::Rem, x, number.into()),
        }
    }

    fn below(&mut self, x: Value, number: u32) -> Value {
        self.builder().compare_with(Compare::Lt, x, number.into())
    }

    fn both(&mut self, x: Value, y: Value) -> Value {
        self.builder().binary(Binary::And, x, y)
    }

    /// The bits of four bytes' worth of items, the first lowest.
    fn pack(&mut self, items: &[Value]) -> Value {
        let b = self.builder();
        let mut word = b.word(0);
        for (nth, &item) in (0..).zip(items) {
            let ty = b.ty(item);
            let bits = b.bitcast(item, ty.unsigned());
            let bits = b.cast(bits, Type::U32);
            let bits = b.binary_with(Binary::Shl, bits, (nth * ty.bits()).into());
            word = b.binary(Binary::Or, word, bits);
        }
        word
    }

    /// One that has no results.
    fn hardware(&mut self, op: Hardware, args: &[Value]) {
        self.builder().emit(Op::Hardware(op), args, &[]);
    }

    fn only_if(&mut self, condition: Value, then: impl FnOnce(&mut Builder)) {
        self.or_zeros(condition, &[], |b| {
            then(b);
            Values::new()
        });
    }

    /// What `then` gives where the condition holds, and else zeros.
    fn or_zeros(
        &mut self,
        condition: Value,
        types: &[Type],
        then: impl FnOnce(&mut Builder) -> Values,
    ) -> Values {
        let b = self.builder();
        if b.as_const(condition) == Some(true.into()) {
            return then(b);
        }
        let zeros = types.iter().map(|&ty| b.zero(ty)).collect();
        b.if_else(condition, types, |b| Exit::Yield(then(b)), |_| Exit::Yield(zeros))
    }

    /// A loop that counts from 0, or its rounds written out.
    fn count(&mut self, rounds: u32, unrolled: bool, mut body: impl FnMut(&mut Builder, Value)) {
        count(self.builder(), rounds, unrolled, &mut body);
    }

    /// What `as` makes of an item. Halves and floats of eight bits go by way of `f32`.
    fn convert(&mut self, value: Value, from: Item, to: Type) -> Value {
        let b = self.builder();
        if from == Item::Plain(to) {
            return value;
        }
        let wide = match from {
            Item::Plain(ty) if ty.is_half() || to.is_half() => b.cast(value, Type::F32),
            Item::Plain(_) => value,
            Item::E5M2 => from_half_bits(b, value, 8),
            Item::E4M3 => {
                // In an `f16`, the same fields mean a number 256 times smaller.
                let magnitude = b.binary_with(Binary::And, value, 0x7f);
                let (small, scale) = (from_half_bits(b, magnitude, 7), b.constant(256f32));
                let (number, nan) = (b.mul(small, scale), b.constant(f32::NAN));
                let (is_number, positive) = (b.below(magnitude, 0x7f), b.below(value, 0x80));
                let magnitude = b.select(is_number, number, nan);

                let negative = b.unary(heddle_ir::Unary::Neg, magnitude);
                b.select(positive, magnitude, negative)
            }
        };
        b.cast(wide, to)
    }
}

fn count(b: &mut Builder, rounds: u32, unrolled: bool, body: &mut dyn FnMut(&mut Builder, Value)) {
    if unrolled || rounds <= 1 {
        return (0..rounds).for_each(|round| {
            let round = b.word(round);
            body(b, round);
        });
    }
    let zero = b.word(0);
    b.repeat(&[zero], &[], |b, label, params| {
        let goes_on = b.below(params[0], rounds);
        let leave = |_: &mut Builder| Exit::Break(label, Values::new());
        b.if_else(goes_on, &[], |_| Exit::Yield(Values::new()), leave);
        body(b, params[0]);
        Exit::Continue(label, [b.plus(params[0], 1)][..].into())
    });
}

fn from_half_bits(b: &mut Builder, byte: Value, shift: i128) -> Value {
    let bits = b.cast(byte, Type::U16);
    let bits = b.binary_with(Binary::Shl, bits, shift);
    let half = b.bitcast(bits, Type::F16);
    b.cast(half, Type::F32)
}

impl Shorthands for Builder {
    fn builder(&mut self) -> &mut Builder {
        self
    }
}

/// A `u32` whose known part stands apart, so that many addresses can share the rest.
#[derive(Clone, Copy)]
pub struct Split(pub Value, pub u32);

impl Split {
    pub fn value(self, b: &mut Builder) -> Value {
        b.plus(self.0, self.1)
    }
}
