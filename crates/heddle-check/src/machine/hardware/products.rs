//! `mma.sync` and `wgmma`.
//!
//! Operands of every type are decoded to `f32`. That holds each product exactly, and each sum of
//! 32 products of bytes.

use heddle_ir::{Const, Item, Operand, Panels, Type, swizzle};

use super::Region;
use crate::finding::{Finding, Misuse};
use crate::machine::Machine;
use crate::machine::group::Common;
use crate::machine::subgroup::Subgroup;
use crate::program::{QUAD, Row, Step, WARP};
use crate::race::{CHUNK, Flight, Timeline};

/// A subgroup's share of a product's rows.
pub(super) const ROWS: usize = 16;
/// How many bytes of each row and column a `wgmma` multiplies.
const DEPTH: usize = 32;

/// An operand: for each `k`, the items of all `a`'s rows or `b`'s columns.
pub(super) struct Factor {
    item: Item,
    /// Whether the last 13 bits of an `f32` are ignored.
    pub is_tf32: bool,
    lines: usize,
    values: Vec<f32>,
}

impl Factor {
    pub fn new(item: Item, lines: usize, depth: usize) -> Self {
        Self { item, is_tf32: true, lines, values: vec![0.0; lines * depth / item.size() as usize] }
    }

    /// Decodes items that lie along `k`, or else across the lines, from one item on.
    pub fn put(&mut self, line: usize, k: usize, along_k: bool, bytes: &[u8]) {
        let stride = if along_k { self.lines } else { 1 };
        let places = self.values[k * self.lines + line..].iter_mut().step_by(stride);
        for (place, bytes) in places.zip(bytes.chunks(self.item.size() as usize)) {
            *place = decode(self.item, self.is_tf32, bytes);
        }
    }

    pub fn flush_below(&mut self, least: f32) {
        self.values.iter_mut().filter(|value| value.abs() < least).for_each(|value| *value = 0.0);
    }
}

fn decode(item: Item, is_tf32: bool, bytes: &[u8]) -> f32 {
    let half = |bits: u16| Const::from_bits(Type::F16, bits.into()).to_float() as f32;
    match (item, bytes) {
        (Item::E5M2, &[byte]) => half(u16::from(byte) << 8),
        (Item::E4M3, &[0x7f | 0xff]) => f32::NAN,
        (Item::E4M3, &[byte]) => {
            256.0 * half(u16::from(byte & 0x80) << 8 | u16::from(byte & 0x7f) << 7)
        }
        (Item::Plain(Type::I8), &[byte]) => (byte as i8).into(),
        (_, &[byte]) => byte.into(),
        (Item::Plain(Type::F16), &[low, high]) => half(u16::from_le_bytes([low, high])),
        (_, &[low, high]) => f32::from_le_bytes([0, 0, low, high]),
        (_, &[_, second, third, high]) if is_tf32 => {
            f32::from_le_bytes([0, second & 0xe0, third, high])
        }
        (_, &[low, second, third, high]) => f32::from_le_bytes([low, second, third, high]),
        _ => unreachable!("the items have been validated"),
    }
}

impl Subgroup {
    pub(super) fn mma(&mut self, a: Item, b: Item, step: &Step) {
        let (operands, c) = step.args.split_at(step.args.len() - 4);
        let (rows, columns) = operands.split_at(operands.len() / 3 * 2);
        let (a, b) = (self.held_factor(a, ROWS, rows), self.held_factor(b, 8, columns));
        self.multiply(&a, &b, c, step);
    }

    pub(super) fn quad_mma(
        &mut self,
        a: Operand,
        b: Operand,
        step: &Step,
        machine: &mut Machine,
        group: &mut Common,
    ) -> Result<(), Finding> {
        let (own, rest) = step.args.split_at(if a.panels.is_some() { 1 } else { 4 });
        let top = (self.first % QUAD) as usize / WARP * ROWS;
        let mut shared = |item, lines, panels, row, first| {
            let mut factor = Factor::new(item, lines, DEPTH);
            self.read_panels(&mut factor, first, (panels, row), machine, group).map(|()| factor)
        };
        let a = match a.panels {
            Some(panels) => shared(a.item, ROWS, panels, own[0], top)?,
            None => self.held_factor(a.item, ROWS, own),
        };
        let panels = b.panels.expect("the operands have been validated");
        let b = shared(b.item, 2 * step.results.len(), panels, rest[0], 0)?;
        self.multiply(&a, &b, &rest[1..], step);
        Ok(())
    }

    /// Each register holds 16 bytes of 8 lines, four lanes to a line. The lines come first.
    fn held_factor(&self, item: Item, lines: usize, registers: &[Row]) -> Factor {
        let blocks = lines / 8;
        let mut factor = Factor::new(item, lines, CHUNK * registers.len() / blocks);
        for (nth, &row) in registers.iter().enumerate() {
            for lane in 0..WARP {
                let (line, byte) =
                    (nth % blocks * 8 + lane / 4, nth / blocks * CHUNK + lane % 4 * 4);
                factor.put(
                    line,
                    byte / item.size() as usize,
                    true,
                    &self.word(row, lane).to_le_bytes(),
                );
            }
        }
        factor
    }

    /// Fills a factor from a matrix's rows or columns, starting with the `first`.
    fn read_panels(
        &self,
        factor: &mut Factor,
        first: usize,
        (panels, offset): (Panels, Row),
        machine: &mut Machine,
        group: &mut Common,
    ) -> Result<(), Finding> {
        let (region, site) = (Region::new(panels.memory, machine.program), self.site(group, 0));
        let (start, width) = (self.word(offset, 0) as usize * CHUNK, panels.width as usize);
        let (size, count) = (factor.item.size() as usize, factor.lines);
        let (lines, bytes) = match panels.transposed {
            true => (0..DEPTH / size, first * size..(first + count) * size),
            false => (first..first + count, 0..DEPTH),
        };
        // The swizzle repeats after eight lines. A matrix starts in the first, and stays in it.
        let slack = width - bytes.end.min(width);
        let within = Some(start % width).filter(|&within| within <= slack).unwrap_or(0);
        region.check_aligned(0, 8 * width, site)?;
        if !(start - within).is_multiple_of(8 * width) {
            return Err(Misuse::Panel { memory: panels.memory, offset: start, width }.at(site));
        }

        let mut read = Vec::new();
        let chunks = region.of(&mut group.shared.bytes);
        for line in lines {
            for byte in bytes.clone().step_by(CHUNK) {
                let offset =
                    start + byte / width * panels.stride as usize + line * width + byte % width;
                let offset =
                    u32::try_from(offset).map_or(offset, |it| swizzle(it, panels.width) as _);
                let index = region.chunk(offset, site)?;
                match panels.transposed {
                    true => factor.put(byte / size - first, line, false, &chunks[index]),
                    false => factor.put(line - first, byte / size, true, &chunks[index]),
                }
                read.push(index);
            }
        }
        let until = group.order.open_batch(Timeline::Products(self.first));
        machine.start(Flight { site, until }, panels.memory, &read, group)
    }

    fn multiply(&mut self, a: &Factor, b: &Factor, c: &[Row], step: &Step) {
        self.add_product(a, b, c, step, |nth, lane| {
            (lane / 4 + nth % 4 / 2 * 8, nth / 4 * 8 + lane % 4 * 2 + nth % 2)
        });
    }

    /// Sets the results to `c + a * b`, or with no `c` to `a * b`. `place` gives the row and column
    /// of a lane's `nth` result.
    pub(super) fn add_product(
        &mut self,
        a: &Factor,
        b: &Factor,
        c: &[Row],
        step: &Step,
        place: impl Fn(usize, usize) -> (usize, usize),
    ) {
        let mut product = vec![0.0f32; ROWS * b.lines];
        for (xs, ys) in a.values.chunks(ROWS).zip(b.values.chunks(b.lines)) {
            for (sums, x) in product.chunks_mut(b.lines).zip(xs) {
                sums.iter_mut().zip(ys).for_each(|(sum, y)| *sum += x * y);
            }
        }
        for (nth, &result) in step.results.iter().enumerate() {
            for lane in self.active {
                let (row, column) = place(nth, lane);
                let term = product[row * b.lines + column];
                let old = c.get(nth).map_or(0, |&row| self.word(row, lane));
                self.registers[result + lane] = match step.result_ty {
                    Type::F32 => (f32::from_bits(old) + term).to_bits().into(),
                    _ => old.wrapping_add_signed(term as i32).into(),
                };
            }
        }
    }
}
