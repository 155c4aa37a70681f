//! Functions, closures and their variables.

use std::rc::Rc;

use heddle_ir::{Exit, Op, Span, TileOp, Type};

use super::cells::Binding;
use super::flow::Junction;
use super::{Flow, Place, Stop, Tracer, Val};
use crate::shape::{Kind, Role, Shape};
use crate::support::{Coercion, Fact, Function};
use crate::syntax::{At, Body, Closure, Expr, FactId, Param, Variable};

const MAX_CALL_DEPTH: usize = 200;

/// One call that is being traced.
pub(super) struct Frame {
    pub function: Function,
    /// `None` until it has a value.
    pub variables: Vec<Option<Place>>,
    /// The open loops and labelled blocks: where `break` leads, and where `continue` does.
    pub targets: Vec<(Junction, Junction)>,
    /// Where `return` leads. In the kernel itself, it ends the thread.
    result: Option<(Junction, Option<FactId>)>,
}

/// What a closure is, beside the values that it holds.
pub(crate) struct Captures {
    code: &'static Closure,
    /// The function that it was written in.
    function: Function,
    /// For each field.
    variables: Vec<(Variable, Capture)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Capture {
    Value,
    Reference,
    /// A copy that the closure may change.
    State,
}

impl Captures {
    pub fn is_same_code(&self, other: &Self) -> bool {
        std::ptr::eq(self.code, other.code) && self.variables == other.variables
    }

    pub fn has_state(&self) -> bool {
        self.variables.iter().any(|(_, capture)| *capture == Capture::State)
    }
}

impl Shape {
    /// Whether it holds a closure that a call may change.
    pub(super) fn has_stateful_closure(&self) -> bool {
        let is_stateful = |part: &Self| {
            matches!(part.role(), Some(Role::Closure(captures)) if captures.has_state())
                .then_some(())
        };
        self.search(&is_stateful).is_some()
    }
}

impl Tracer {
    pub(super) fn frame(&mut self) -> &mut Frame {
        let innermost = self.frames.len() - 1;
        &mut self.frames[innermost]
    }

    pub(super) fn fact(&mut self, fact: FactId) -> Fact {
        self.frame().function.facts[fact]
    }

    pub(super) fn coercion(&mut self, fact: Option<FactId>) -> Coercion {
        match fact.map(|fact| self.fact(fact)) {
            Some(Fact::Coercion(name) | Fact::Items(_, name)) => Coercion::to(name),
            _ => Coercion::default(),
        }
    }

    pub(super) fn shape_fact(&mut self, fact: FactId) -> Flow<Shape> {
        if let Fact::Shape(shape) = self.fact(fact) {
            self.shape(shape)
        } else {
            self.bug("a type")
        }
    }

    pub(super) fn shape(&self, shape: fn(Type) -> Shape) -> Flow<Shape> {
        let shape = shape(self.index_type());
        let unfit = shape.search(&|part| match part.role()? {
            Role::Struct(about) | Role::Enum(about, _) => {
                about.has_hidden_calls.then_some(about.name)
            }
            _ => None,
        });
        unfit.map_or(Ok(shape), |name| self.error(format!("kernels cannot hold a `{name}`, as it has a `Drop` or a `Deref`: give it a method instead")))
    }

    /// Gives what follows this line of the user's. The library leaves its caller's line in place.
    pub(super) fn locate(&mut self, at: At) {
        let Some(source) = self.frame().function.definition.sources.get(at) else { return };
        self.builder.span = *self.spans.entry((source.0, source.1)).or_insert_with(|| {
            self.builder.locations.push(source.location());
            Span(self.builder.locations.len() as u32 - 1)
        });
    }

    pub(super) fn variable_name(&mut self, variable: Variable) -> &'static str {
        self.frame().function.definition.variables[variable]
    }

    pub(super) fn variable(&mut self, variable: Variable) -> Flow<Place> {
        let place = self.frame().variables[variable].clone();
        self.expect(place, "a variable")
    }

    pub(super) fn define(&mut self, variable: Variable, val: Val, mutable: bool) -> Flow<()> {
        let definition = self.frame().function.definition;
        let name = definition.variables[variable];
        self.name_memories(&val, name);
        let place = match mutable {
            true => {
                let site = (std::ptr::from_ref(definition).addr(), variable);
                // An `FnMut` must be `mut` to be called, yet the constants that it holds stay.
                let is_steady =
                    matches!(val.shape.role(), Some(Role::Closure(it)) if !it.has_state());
                let binding =
                    if is_steady { Binding::Steady(site) } else { Binding::Mutable(site) };
                Place::Memory(self.spill(name, val, binding)?)
            }
            // Here and not where it is indexed, which may be in a loop.
            false if holds_array(&val.shape) && !val.shape.has_stateful_closure() => {
                Place::Memory(self.spill(name, val, Binding::Immutable)?)
            }
            false => Place::Value(val),
        };
        self.frame().variables[variable] = Some(place);
        Ok(())
    }

    pub(super) fn run_kernel(&mut self, function: Function, arguments: Vec<Place>) -> Flow<()> {
        let definition = function.definition;
        let Body::Rust(body, _) = &definition.body else { return self.bug("a kernel's body") };
        self.enter(function)?;
        self.bind_params(definition.params, arguments)?;
        self.expr(body).map(drop)
    }

    fn enter(&mut self, function: Function) -> Flow<()> {
        if self.frames.len() == MAX_CALL_DEPTH {
            let name = self
                .frames
                .iter()
                .rev()
                .map(|frame| frame.function.definition)
                .find(|each| !each.sources.is_empty())
                .map_or("", |each| each.name);
            return self.error(format!("`{name}` calls itself more than {MAX_CALL_DEPTH} deep: kernels have no stack, so recursion must end on values known at compile time; write a loop instead, with a `local` array if it needs a stack"));
        }
        let variables = vec![None; function.definition.variables.len()];
        self.frames.push(Frame { function, variables, targets: Vec::new(), result: None });
        Ok(())
    }

    /// Runs `body` in a new frame.
    fn within(
        &mut self,
        function: Function,
        body: impl FnOnce(&mut Self) -> Flow<Val>,
    ) -> Flow<Val> {
        let span = self.span;
        self.enter(function)?;
        let result = body(self);
        self.frames.pop();
        self.span = span;
        result
    }

    fn adjust_params(&mut self, params: &[Param], arguments: Vec<Place>) -> Flow<Vec<Val>> {
        let adjusted = params.iter().zip(arguments).map(|(param, argument)| {
            let coercion = self.coercion(param.coercion);
            self.adjust(argument, coercion)
        });
        adjusted.collect()
    }

    fn bind_params(&mut self, params: &'static [Param], arguments: Vec<Place>) -> Flow<()> {
        for (number, (param, val)) in
            params.iter().zip(self.adjust_params(params, arguments)?).enumerate()
        {
            if param.comptime && val.leaves.iter().any(|&leaf| self.known(leaf).is_none()) {
                let name = self.frame().function.definition.name;
                return self.error(format!("argument {} of `{name}` is `#[comptime]`, but this value is known only at run time", number + 1));
            }
            self.bind(&param.pattern, Place::Value(val))?;
        }
        Ok(())
    }

    fn body(&mut self, body: &'static Expr, coercion: Option<FactId>) -> Flow<Val> {
        self.scope(|tracer, end| {
            tracer.frame().result = Some((end, coercion));
            let val = tracer.expr(body)?;
            tracer.returned(val, coercion)
        })
    }

    fn returned(&mut self, val: Val, coercion: Option<FactId>) -> Flow<Val> {
        let Some(fact) = coercion else { return Ok(val) };
        let coercion = self.coercion(Some(fact));
        self.adjust(Place::Value(val), coercion)
    }

    pub(super) fn leave_function(&mut self, val: Val) -> Flow<Val> {
        let Some((end, coercion)) = self.frame().result else {
            if self.geometry.tiles.is_some() {
                self.emit(Op::Tile(TileOp::Return), &[], &[]);
            }
            return Err(Stop::Exit(Exit::Return));
        };
        let val = self.returned(val, coercion)?;
        self.leave(end, val)
    }

    pub(super) fn function_fact(&mut self, fact: FactId) -> Flow<fn() -> Function> {
        match self.fact(fact) {
            Fact::Function(function) => Ok(function),
            Fact::Plain(name) => self.error(format!(
                "device code can only call `#[device]` functions, and `{name}` is not one"
            )),
            _ => self.bug("a function"),
        }
    }

    /// Adjusts a method's receiver, which Rust does before it computes the other arguments.
    pub(super) fn receiver(
        &mut self,
        function: &Function,
        place: impl FnOnce(&mut Self, bool) -> Flow<Place>,
    ) -> Flow<Val> {
        let coercion = match function
            .definition
            .params
            .first()
            .and_then(|param| param.coercion)
            .map(|fact| function.facts[fact])
        {
            Some(Fact::Coercion(name)) => Coercion::to(name),
            _ => Coercion::default(),
        };
        let place = place(self, coercion.mutable)?;
        self.adjust(place, coercion)
    }

    pub(crate) fn call_function(&mut self, function: Function, arguments: Vec<Place>) -> Flow<Val> {
        let definition = function.definition;
        self.within(function, |tracer| match &definition.body {
            Body::Rust(body, coercion) => {
                tracer.bind_params(definition.params, arguments)?;
                tracer.body(body, *coercion)
            }
            Body::Intrinsic(run, result) => {
                let mut arguments = tracer.adjust_params(definition.params, arguments)?;
                if let Some(fact) = result {
                    let shape = tracer.shape_fact(*fact)?;
                    arguments.push(tracer.zero(&shape)?);
                }
                run(tracer, arguments)
            }
        })
    }

    /// Calls a closure, a function that is a value, or a reference to either.
    pub(crate) fn call(&mut self, callee: Place, arguments: Vec<Val>) -> Flow<Val> {
        let (mut callee, arguments) =
            (self.peel(callee)?, arguments.into_iter().map(Place::Value).collect());
        let captures = match callee.shape().role() {
            Some(Role::Function(function)) => return self.call_function(function(), arguments),
            Some(Role::Closure(captures)) => captures.clone(),
            _ => return self.bug("a callee"),
        };
        if captures.has_state() {
            callee = Place::Memory(self.address(callee, true)?);
        }
        self.within(captures.function.clone(), |tracer| {
            for (number, &(variable, capture)) in captures.variables.iter().enumerate() {
                let field = tracer.field(&callee, number);
                let place =
                    if capture == Capture::Reference { tracer.dereference(field)? } else { field };
                tracer.frame().variables[variable] = Some(place);
            }
            tracer.bind_params(captures.code.params, arguments)?;
            tracer.body(&captures.code.body, None)
        })
    }

    pub(super) fn closure(&mut self, code: &'static Closure) -> Flow<Val> {
        let (mut variables, mut fields) = (Vec::new(), Vec::new());
        for &variable in code.captures {
            let (capture, val) = match self.variable(variable)? {
                Place::Value(val) => (Capture::Value, val),
                place if code.moves => (Capture::State, self.read(place)?),
                Place::Memory(pointer) => {
                    let pointer = self.snapshot(pointer, std::ptr::from_ref(code).addr(), variable);
                    (Capture::Reference, self.reference(pointer))
                }
            };
            variables.push((variable, capture));
            fields.push(("", val));
        }
        let captures = Captures { code, function: self.frame().function.clone(), variables };
        Ok(Val::record("closure", Role::Closure(Rc::new(captures)), fields))
    }
}

/// Whether it has an array in it that is not a vector's.
fn holds_array(shape: &Shape) -> bool {
    match shape.kind() {
        Kind::Array(..) => true,
        Kind::Record(record) => {
            !matches!(record.role, Role::Vector)
                && record.fields.iter().any(|field| holds_array(&field.shape))
        }
        _ => false,
    }
}
