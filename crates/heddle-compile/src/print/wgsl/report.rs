//! Faults and prints.
//!
//! A thread notes its first fault, and when it ends tries to claim the launch's record. A record has
//! the claim, one more than the message's number, the group's position, the thread's index in the
//! group, and two words for each value.

use heddle_ir::{Axis, Builtin, Inst, Kernel, MAX_FAULT_VALUES, MessageId, Op, Value};

use super::{Printer, Word, put};

pub const RECORD_WORDS: usize = 6 + 2 * MAX_FAULT_VALUES;
/// The room for one launch's prints. They follow its record, and a word that counts them.
pub const PRINT_WORDS: usize = 1 << 21;

/// What a kernel can tell the host, in a buffer of words that start at zero.
#[derive(Clone, Copy, Debug)]
pub struct News {
    /// The words that each print takes: its message's number, and two for each value.
    pub print_stride: Option<usize>,
    fault_values: Option<usize>,
    /// Whether threads look for each other's faults, which then cannot wait for their end.
    is_watched: bool,
}

impl News {
    pub fn of(kernel: &Kernel) -> Option<Self> {
        let mut news = Self { print_stride: None, fault_values: None, is_watched: false };
        kernel.body.walk(&mut |inst| match (inst.op, inst.args.len()) {
            (Op::Check(_), args) => news.fault_values = news.fault_values.max(Some(args - 1)),
            (Op::Report(_), args) => news.fault_values = news.fault_values.max(Some(args)),
            (Op::Print(_), args) => news.print_stride = news.print_stride.max(Some(1 + 2 * args)),
            (Op::Faulted, _) => news.is_watched = true,
            _ => {}
        });
        (news.print_stride.is_some() || news.fault_values.is_some() || news.is_watched)
            .then_some(news)
    }
}

impl Printer<'_> {
    fn fault_words(&self) -> Option<usize> {
        Some(2 * self.news?.fault_values?)
    }

    pub(super) fn declare_news(&mut self, binding: usize) {
        if let Some(news) = self.news {
            let space = format!("{}var<storage, read_write>", self.coherence(news.is_watched));
            put!(self, "@group(0) @binding({binding}) {space} news: array<atomic<u32>>;");
        }
        if let Some(words) = self.fault_words() {
            self.line("var<private> fault: u32;");
            (0..words).for_each(|word| put!(self, "var<private> fault{word}: u32;"));
        }
    }

    pub(super) fn check(&mut self, message: MessageId, inst: &Inst) {
        put!(self, "if !{} {{", self.value(inst.args[0]));
        self.report(message, &inst.args[1..]);
        self.line("return;");
        self.line("}");
    }

    pub(super) fn report(&mut self, message: MessageId, values: &[Value]) {
        let words = values.iter().flat_map(|&value| self.words(value)).enumerate();
        let set =
            |(at, word): (usize, String)| (word != "0u").then(|| format!(" fault{at} = {word};"));
        let values: String = words.filter_map(set).collect();
        put!(self, "if fault == 0u {{ fault = {}u;{values} }}", message.0 + 1);
        if self.news.is_some_and(|news| news.is_watched) {
            self.line("record_fault(group, index);");
        }
    }

    pub(super) fn has_faulted(&mut self) -> String {
        format!("atomicLoad(&news[{}]) != 0u", self.word(Word::Record))
    }

    pub(super) fn record_fault_at_end(&mut self) {
        if self.fault_words().is_some() {
            self.line("if fault != 0u { record_fault(group, index); }");
        }
    }

    pub(super) fn define_record_fault(&mut self) {
        let Some(value_words) = self.fault_words() else { return };
        let (record, rank) = (self.word(Word::Record), self.kernel.geometry.rank);
        let mut words = vec!["fault".to_owned()];
        for &axis in Axis::ALL {
            let is_used = (axis as u8) < rank;
            words.push(if is_used { self.builtin(Builtin::GroupId(axis)) } else { "0u".into() });
        }
        words.push("index".into());
        words.extend((0..value_words).map(|word| format!("fault{word}")));
        self.line("fn record_fault(group: vec3<u32>, index: u32) {");
        put!(self, "if atomicExchange(&news[{record}], 1u) == 0u {{");
        self.store_words(&format!("{record} + 1u"), &words);
        self.line("}");
        self.line("}");
    }

    pub(super) fn print(&mut self, message: MessageId, values: &[Value]) {
        let stride =
            self.news.and_then(|news| news.print_stride).expect("the kernel has this print");
        let count = format!("{} + {RECORD_WORDS}u", self.word(Word::Record));
        let values = values.iter().flat_map(|&value| self.words(value));
        let words: Vec<_> = [format!("{}u", message.0)].into_iter().chain(values).collect();
        self.line("{");
        put!(self, "let turn = atomicAdd(&news[{count}], 1u);");
        put!(self, "if turn < {}u {{", PRINT_WORDS / stride);
        self.store_words(&format!("{count} + 1u + turn * {stride}u"), &words);
        self.line("}");
        self.line("}");
    }

    fn store_words(&mut self, start: &str, words: &[String]) {
        for (at, word) in words.iter().enumerate() {
            put!(self, "atomicStore(&news[{start} + {at}u], {word});");
        }
    }
}
