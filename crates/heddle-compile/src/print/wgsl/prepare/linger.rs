//! Brings every thread to every barrier, by a way that WGSL can see to be the same for all.
//!
//! Elsewhere a barrier does not wait for a thread that has returned or faulted. Here such a thread
//! *lingers*: it follows its group to the last barrier, and does nothing on the way. It has not
//! computed what the others have, so where a branch is not [evident](super::evidence), they vote.

use std::ptr;

use heddle_ir::{
    Binary, Compare, Exit, Inst, Kernel, Label, Op, Target, Type, Unary, Value, Values,
};

use super::evidence::{Evidence, Role, exits_from};
use crate::analysis::Holders;
use crate::passes::converge::meetings_on;
use crate::passes::{Variable, tidy};
use crate::rewrite::{Pass, Rewriter, rewrite};

/// A loop asks once in so many rounds whether anybody is left, since nobody might end it.
const ROUNDS_BETWEEN_POLLS: i128 = 32;

pub fn run(kernel: Kernel, target: &Target) -> Kernel {
    let meetings = Holders::of(&kernel.body, meetings_on(target));
    let Some(last) = kernel.body.insts.iter().rposition(|inst| meetings.holds(inst)) else {
        return kernel;
    };
    tidy(rewrite(kernel, |mut r| {
        let old = r.old;
        let (common, tail) = old.body.insts.split_at(last + 1);
        let (evidence, ended) =
            (Evidence::of(old, common, meetings), Variable::new(&mut r, Type::Bool));
        let mut pass = Linger { r, evidence, ended, who: Who::Everybody };
        pass.insts(common);
        let ended = ended.get(&mut pass.r);
        pass.r.when(ended, |_| Exit::Return);
        pass.who = Who::Tail;
        pass.insts(tail);
        pass.r
    }))
}

struct Linger<'a> {
    r: Rewriter<'a>,
    evidence: Evidence<'a>,
    ended: Variable,
    who: Who<'a>,
}

/// Who runs the code that is being copied.
enum Who<'a> {
    Everybody,
    /// The threads that have not ended, in a scope with this label.
    Living(Label, Vec<Departure<'a>>),
    /// The same, after the last meeting, where they may simply return.
    Tail,
}

/// An exit from private code, which the living all take or all pass, and the others must follow.
struct Departure<'a> {
    exit: &'a Exit,
    taken: Variable,
    values: Vec<Variable>,
}

impl<'a> Pass<'a> for Linger<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn insts(&mut self, insts: &'a [Inst]) {
        let is_shared = matches!(self.who, Who::Everybody);
        let mut private = Vec::new();
        for inst in insts {
            self.r.span = inst.span;
            match is_shared.then(|| self.evidence.role(inst)) {
                None => self.inst(inst),
                Some(Role::Evident) => self.evident(inst),
                Some(Role::Common) => {
                    self.privately(&std::mem::take(&mut private));
                    self.r.span = inst.span;
                    self.common(inst);
                }
                Some(Role::Private) => private.push(inst),
            }
        }
        self.privately(&private);
    }

    fn inst(&mut self, inst: &'a Inst) {
        match (inst.op, &self.who) {
            (Op::Check(_), &Who::Living(run, _)) => self.check(inst, |this| this.end(run)),
            _ => self.copy(inst),
        }
    }

    fn exit(&mut self, exit: &'a Exit) -> Exit {
        let Who::Living(run, departures) = &self.who else { return self.r.copy_exit(exit) };
        if *exit == Exit::Return {
            return self.end(*run);
        }
        let Some(departure) = departures.iter().find(|each| ptr::eq(each.exit, exit)) else {
            return self.r.copy_exit(exit);
        };
        let (yes, values) = (self.r.constant(true), self.r.values(exit.values()));
        departure.taken.set(&mut self.r, yes);
        Variable::set_all(&departure.values, &mut self.r, &values);
        Exit::Break(*run, Values::new())
    }
}

impl<'a> Linger<'a> {
    fn is_living(&mut self) -> Value {
        let ended = self.ended.get(&mut self.r);
        self.r.unary(Unary::Not, ended)
    }

    fn end(&mut self, run: Label) -> Exit {
        let yes = self.r.constant(true);
        self.ended.set(&mut self.r, yes);
        Exit::Break(run, Values::new())
    }

    fn any(&mut self, condition: Value) -> Value {
        self.r.emit(Op::GroupAny, &[condition], &[Type::Bool])[0]
    }

    fn if_living(&mut self, old_condition: Value) -> Value {
        let (living, condition) = (self.is_living(), self.r.value(old_condition));
        self.r.binary(Binary::And, living, condition)
    }

    fn check(&mut self, inst: &Inst, leave: impl FnOnce(&mut Self) -> Exit) {
        let Op::Check(message) = inst.op else { unreachable!("it is a check") };
        let args = self.r.values(&inst.args);
        let fails = self.r.unary(Unary::Not, args[0]);
        self.r.begin_block(&[]);
        let living = self.is_living();
        self.r.when(living, |b| {
            b.emit(Op::Report(message), &args[1..], &[]);
            Exit::Yield(Values::new())
        });
        let exit = leave(self);
        let then = self.r.end_block(exit);
        self.r.push_when(fails, then);
    }

    fn evident(&mut self, inst: &Inst) {
        let (mut args, ty) = (self.r.values(&inst.args), self.r.old.ty(inst.results[0]));
        if matches!(inst.op, Op::Binary(Binary::Div | Binary::Rem)) && ty.is_int() {
            // The check that excluded zero may be private.
            args[1] = self.r.binary_with(Binary::Max, args[1], 1);
        }
        let result = self.r.pure(inst.op, &args, ty);
        self.r.bind(&inst.results, &[result]);
    }

    fn common(&mut self, inst: &'a Inst) {
        let types = self.r.old_types(&inst.results);
        let results = match inst.op {
            Op::Check(_) => return self.check(inst, |_| Exit::Return),
            Op::GroupAny | Op::Ballot => {
                let vote = self.if_living(inst.args[0]);
                self.r.emit(inst.op, &[vote], &types)
            }
            Op::If if !self.evidence.is_evident(inst.args[0]) => {
                let vote = self.if_living(inst.args[0]);
                let condition = self.any(vote);
                let arms = inst.blocks.iter().map(|arm| self.block(arm)).collect();
                self.r.construct(Op::If, &[condition], arms, &types)
            }
            Op::Loop(_) if self.evidence.ends_apart => {
                let (body, rounds) = (&inst.blocks[0], Variable::new(&mut self.r, Type::U32));
                let (op, args) = (self.r.op(inst.op), self.r.values(&inst.args));
                let (zero, param_types) = (self.r.constant(0u32), self.r.types(&args));
                rounds.set(&mut self.r, zero);
                let params = self.r.begin_block(&param_types);
                self.r.bind(&body.params, &params);
                self.poll(rounds);
                self.insts(&body.insts);
                let exit = self.exit(&body.exit);
                let body = self.r.end_block(exit);
                self.r.construct(op, &args, vec![body], &types)
            }
            _ => return self.copy(inst),
        };
        self.r.bind(&inst.results, &results);
    }

    fn poll(&mut self, rounds: Variable) {
        let before = rounds.get(&mut self.r);
        let now = self.r.binary_with(Binary::Add, before, 1);
        rounds.set(&mut self.r, now);
        let phase = self.r.binary_with(Binary::And, now, ROUNDS_BETWEEN_POLLS - 1);
        let is_due = self.r.compare_with(Compare::Eq, phase, 0);
        self.r.begin_block(&[]);
        let living = self.is_living();
        let anybody = self.any(living);
        let nobody = self.r.unary(Unary::Not, anybody);
        self.r.when(nobody, |_| Exit::Return);
        let then = self.r.end_block(Exit::Yield(Values::new()));
        self.r.push_when(is_due, then);
    }

    fn privately(&mut self, insts: &[&'a Inst]) {
        if insts.is_empty() {
            return;
        }
        let defined: Vec<_> = insts.iter().flat_map(|inst| &inst.results).copied().collect();
        let variables = self.variables_for(&defined);
        let exits = insts.iter().flat_map(|inst| exits_from(inst));
        let departures = exits.map(|exit| self.departure(exit)).collect();

        let (living, run) = (self.is_living(), self.r.new_label());
        self.who = Who::Living(run, departures);
        self.r.begin_block(&[]);
        self.r.begin_block(&[]);
        for inst in insts {
            self.r.span = inst.span;
            self.inst(inst);
        }
        let values = self.r.values(&defined);
        Variable::set_all(&variables, &mut self.r, &values);
        let scope = self.r.end_block(Exit::Yield(Values::new()));
        self.r.construct(Op::Scope(run), &[], vec![scope], &[]);
        let then = self.r.end_block(Exit::Yield(Values::new()));
        self.r.push_when(living, then);
        let values = Variable::get_all(&variables, &mut self.r);
        self.r.bind(&defined, &values);

        let Who::Living(_, departures) = std::mem::replace(&mut self.who, Who::Everybody) else {
            unreachable!("private code does not nest")
        };
        for Departure { exit, taken, values } in departures {
            let (taken, values) = (taken.get(&mut self.r), Variable::get_all(&values, &mut self.r));
            let (anybody, exit) = (self.any(taken), self.r.exit_with(exit, values));
            self.r.when(anybody, |_| exit);
        }
    }

    fn departure(&mut self, exit: &'a Exit) -> Departure<'a> {
        let (taken, no) = (Variable::new(&mut self.r, Type::Bool), self.r.constant(false));
        taken.set(&mut self.r, no);
        Departure { exit, taken, values: self.variables_for(exit.values()) }
    }

    /// They are cleared, so that a loop need not carry them from round to round.
    fn variables_for(&mut self, old_values: &[Value]) -> Vec<Variable> {
        let types = self.r.old_types(old_values);
        let zeros: Values = types.iter().map(|&ty| self.r.int(ty, 0)).collect();
        let variables = Variable::for_each(&mut self.r, &types);
        Variable::set_all(&variables, &mut self.r, &zeros);
        variables
    }
}
