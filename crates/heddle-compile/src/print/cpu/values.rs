//! How each value is held in C, and how to have it in another form.

use heddle_ir::{Binary, Inst, Kernel, Op, Target, Type, Unary, Value};

use super::bounds::Ramp;
use super::waiting::Variable;
use super::{Printer, scalar};
use crate::analysis::{Interval, Shape, Uniformity, use_counts};

/// The most operations that are written out at each use of a [`Form::Lanes`].
const MAX_CONDITION_SIZE: u32 = 12;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// One scalar for all lanes.
    Scalar,
    /// A scalar for lane 0, to which each next lane adds this.
    Affine(i64),
    /// A register, or two for a 64-bit type: its *parts*.
    Vector,
    /// A `bool` for each lane, as the vector unit selects by it.
    Mask,
    /// A `bool` that follows from [comparisons of affine values](super::bounds).
    Lanes,
}

/// What is known of each value.
pub(super) struct Facts<'a> {
    pub uniformity: Uniformity,
    forms: Vec<Form>,
    definitions: Vec<Option<&'a Inst>>,
    /// Bounds that owe nothing to branches.
    bounds: Vec<Interval>,
    uses: Vec<u32>,
}

impl<'a> Facts<'a> {
    pub fn of(kernel: &'a Kernel, target: &Target) -> Self {
        let uniformity = Uniformity::of(kernel, target);
        let values = (0..kernel.value_count() as u32).map(Value);
        let form = |value| match uniformity.shape(value) {
            Shape::Group | Shape::Subgroup => Form::Scalar,
            Shape::Affine(stride) => Form::Affine(stride),
            Shape::Varying if kernel.ty(value) == Type::Bool => Form::Mask,
            Shape::Varying => Form::Vector,
        };
        let mut facts = Self {
            forms: values.clone().map(form).collect(),
            definitions: vec![None; kernel.value_count()],
            bounds: values.map(|value| Interval::given(kernel, value)).collect(),
            uses: use_counts(kernel),
            uniformity,
        };
        let mut sizes = vec![0; kernel.value_count()];
        kernel.body.walk(&mut |inst| {
            let (true, &[result]) = (inst.op.is_pure(), &inst.results[..]) else { return };
            facts.definitions[result.index()] = Some(inst);
            facts.bounds[result.index()] =
                Interval::of(kernel, inst.op, &inst.args, kernel.ty(result), |arg| {
                    facts.bounds(arg)
                });
            let size = inst.args.iter().fold(1, |size, arg| size + sizes[arg.index()]);
            if facts.form(result) == Form::Mask
                && size <= MAX_CONDITION_SIZE
                && facts.gives_lanes(inst, kernel, target)
            {
                (facts.forms[result.index()], sizes[result.index()]) = (Form::Lanes, size);
            }
        });
        facts
    }

    fn gives_lanes(&self, inst: &Inst, kernel: &Kernel, target: &Target) -> bool {
        match inst.op {
            Op::Unary(Unary::Not) | Op::Binary(Binary::And | Binary::Or) => {
                inst.args.iter().all(|&arg| self.form(arg) != Form::Mask)
            }
            _ => Ramp::of(inst, kernel, self, target.subgroup_size).is_some(),
        }
    }

    pub fn form(&self, value: Value) -> Form {
        self.forms[value.index()]
    }

    /// The pure instruction that gives it.
    pub fn definition(&self, value: Value) -> Option<&'a Inst> {
        self.definitions[value.index()]
    }

    pub fn bounds(&self, value: Value) -> Interval {
        self.bounds[value.index()]
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.uses[value.index()] > 0
    }

    pub fn is_group_wide(&self, value: Value) -> bool {
        self.uniformity.shape(value) == Shape::Group
    }
}

/// The type of a vector's lanes.
pub(super) fn lane_type(ty: Type) -> Type {
    match ty.size() {
        4.. => ty,
        _ if ty.is_signed() => Type::I32,
        _ => Type::U32,
    }
}

/// Cuts a vector of 32-bit integers down to a type, and extends it again.
pub(super) fn wrap(ty: Type, vector: String) -> String {
    match 32u32.checked_sub(ty.bits()) {
        None | Some(0) => vector,
        Some(spare) if ty.is_signed() => format!("((vi32)({vector}) << {spare} >> {spare})"),
        Some(_) => format!("((vu32)({vector}) & {:#x})", ty.mask()),
    }
}

impl Printer<'_> {
    pub(super) fn form(&self, value: Value) -> Form {
        self.facts.form(value)
    }

    /// How many variables a value has in each strand, unless it has one for all.
    fn parts_per_strand(&self, value: Value) -> Option<u32> {
        match self.form(value) {
            Form::Vector => Some(self.ty(value).size().div_ceil(4)),
            Form::Mask => Some(1),
            _ => None,
        }
    }

    /// The parts of a value in the current strands.
    pub(super) fn parts(&self, value: Value) -> std::ops::Range<u32> {
        0..self.parts_per_strand(value).map_or(1, |each| each * self.current_strands().len() as u32)
    }

    /// The C type of each part.
    pub(super) fn c_type(&self, value: Value) -> String {
        match self.form(value) {
            Form::Scalar | Form::Affine(_) => scalar::c_type(self.ty(value)).into(),
            Form::Vector => format!("v{}", lane_type(self.ty(value)).name()),
            Form::Mask | Form::Lanes => "mask".into(),
        }
    }

    /// The variable of one part. The prefix is `v` for the value itself, and another for a copy.
    pub(super) fn variable(&self, prefix: &str, value: Value, part: u32) -> String {
        match part + self.parts_per_strand(value).unwrap_or(0) * self.current_strands().start {
            0 => format!("{prefix}{}", value.0),
            part => format!("{prefix}{}_{part}", value.0),
        }
    }

    /// Declares a value's variables, given what each part is.
    pub(super) fn define(&mut self, value: Value, parts: impl IntoIterator<Item = String>) {
        self.define_as("v", value, parts);
    }

    pub(super) fn define_as(
        &mut self,
        prefix: &str,
        value: Value,
        parts: impl IntoIterator<Item = String>,
    ) {
        for (part, text) in self.parts(value).zip(parts) {
            self.introduce(self.c_type(value), self.variable(prefix, value, part), &text);
        }
    }

    /// Declares the variable of a set of lanes.
    pub(super) fn define_lanes(&mut self, name: String, text: &str) {
        self.introduce("lanes".into(), name, text);
    }

    fn introduce(&mut self, ty: String, name: String, text: &str) {
        emit!(self, "{ty} {name} = {text};");
        self.variables.push(Variable { depth: self.depth, ty, name });
    }

    /// Assigns a value that has been declared.
    pub(super) fn set(&mut self, value: Value, parts: impl IntoIterator<Item = String>) {
        for (part, text) in self.parts(value).zip(parts) {
            emit!(self, "{} = {text};", self.variable("v", value, part));
        }
    }

    /// Declares variables for a value that is assigned later.
    pub(super) fn declare(&mut self, prefix: &str, value: Value) {
        self.define_as(prefix, value, std::iter::repeat_with(|| "{0}".into()));
    }

    pub(super) fn each_part(&self, value: Value, text: impl Fn(u32) -> String) -> Vec<String> {
        self.parts(value).map(text).collect()
    }

    /// A uniform value, or lane 0 of an affine one.
    pub(super) fn scalar(&self, value: Value) -> String {
        let name = self.variable("v", value, 0);
        match (
            self.kernel.as_const(value),
            self.form(value),
            self.current_strands().start * self.width,
        ) {
            (Some(constant), ..) => scalar::literal(constant),
            (_, Form::Affine(stride), lane @ 1..) => format!(
                "(({})({name} + {}ull))",
                self.ty(value),
                stride.wrapping_mul(lane.into()) as u64
            ),
            _ => name,
        }
    }

    /// One part of any value but a `bool`.
    pub(super) fn vector(&self, value: Value, part: u32) -> String {
        let (ty, lane) = (self.ty(value), lane_type(self.ty(value)));
        let splat = || format!("splat{}({}, {})", lane.bits(), lane.name(), self.scalar(value));
        match self.form(value) {
            Form::Scalar => splat(),
            Form::Affine(stride) => {
                let count = self.width * 4 / lane.size();
                let step = |index: u32| stride.wrapping_mul(index.into()) as u64 & lane.mask();
                let steps: String = (part * count..(part + 1) * count)
                    .map(|index| format!("{}u,", step(index)))
                    .collect();
                wrap(ty, format!("({} + (v{}){{{steps}}})", splat(), lane.name()))
            }
            _ => self.variable("v", value, part),
        }
    }

    /// A `bool` as the current strand's mask.
    pub(super) fn mask(&self, value: Value) -> String {
        match self.form(value) {
            Form::Mask => self.scalar(value),
            _ => format!("to_mask({})", self.lanes(value)),
        }
    }

    /// The lanes in which a `bool` holds, whether they are on or not.
    pub(super) fn lanes(&self, value: Value) -> String {
        match self.form(value) {
            Form::Mask => {
                let strand = |part| {
                    format!(
                        "(lanes)to_lanes({}) << {}",
                        self.variable("v", value, part),
                        part * self.width
                    )
                };
                format!("({})", self.each_part(value, strand).join(" | "))
            }
            Form::Lanes => {
                let [all, none] = [true, false].map(|holds| self.throughout(value, holds));
                format!(
                    "({all} ? {} : likely({none}) ? 0 : {})",
                    self.every_lane(),
                    self.exact_lanes(value)
                )
            }
            _ => self.exact_lanes(value),
        }
    }

    pub(super) fn lanes_on_and(&self, condition: Value) -> String {
        format!("({} & {})", self.on(), self.lanes(condition))
    }

    /// One part of a value, in the form of another that it is passed to.
    pub(super) fn passed(&self, value: Value, to: Value, part: u32) -> String {
        match self.form(to) {
            Form::Scalar | Form::Affine(_) => self.scalar(value),
            Form::Vector => self.vector(value, part),
            Form::Mask | Form::Lanes => self.in_strand(part, || self.mask(value)),
        }
    }

    /// One part of a varying value in the current strand, from `a` where the mask is set and else from `b`.
    pub(super) fn blend(&self, like: Value, part: u32, mask: &str, a: &str, b: &str) -> String {
        match (self.form(like), self.parts(like).len()) {
            (Form::Mask, _) => format!("({mask} & {a}) | (~{mask} & {b})"),
            (_, 1) => format!("({})select32({mask}, {a}, {b})", self.c_type(like)),
            _ => format!("({})select64(half_mask({mask}, {part}), {a}, {b})", self.c_type(like)),
        }
    }
}
