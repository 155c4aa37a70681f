//! Takes whole quarter turns out of an angle of any size, with no fused multiply-add or library.

use std::f64::consts::FRAC_2_PI;

use heddle_ir::{Binary, Type, Unary};

use super::{Expr, Format, INFINITY};

/// π/4, in units of 2^-128.
const EIGHTH_TURN: u128 = 0xc90fdaa22168c234c4c6628b80dc1cd1;

/// The bits of 2/π, from 64 places before the point.
const QUARTERS_PER_RADIAN: [u64; 20] = [
    0x0000000000000000,
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab,
];

impl Format {
    /// Like [`Format::reduce`].
    pub(super) fn reduce_any(self, a: Expr) -> [Expr; 2] {
        // The parts of π/2 are so short that their products with `n` are exact, but for the last.
        let (n_bits, ends): (_, &[u32]) = self.pick((10, &[14, 28, 42]), (20, &[33, 66]));
        let rounded = self.mad(a, FRAC_2_PI, self.rounder());
        let (n, mut r, mut rest) = (rounded - self.rounder(), a, EIGHTH_TURN);
        for end in ends.iter().chain(&[128]) {
            let part = rest & (u128::MAX << (128 - end));
            (r, rest) = (self.mad(n, part as f64 / -2f64.powi(127), r), rest - part);
        }
        a.gt(2f64.powi(n_bits)).rarely(|| self.reduce_large(a), [rounded.bits(), r])
    }

    /// Payne and Hanek's method: only three words of 2/π bear on the fraction of a whole turn.
    fn reduce_large<'a>(self, a: Expr<'a>) -> [Expr<'a>; 2] {
        let (word, places) = (self.ty().unsigned(), self.fraction_bits());
        let width = u64::from(word.bits());
        let funnel = |high: Expr<'a>, low: Expr<'a>, by: Expr<'a>| {
            (high << by) | (low >> 1 >> (by.like(width - 1) - by))
        };
        let halves = QUARTERS_PER_RADIAN.iter().flat_map(|&it| [it >> 32, it & 0xffff_ffff]);
        let table = self.pick(halves.skip(1).take(8).collect(), QUARTERS_PER_RADIAN.to_vec());
        let start = (a.bits() >> places) + width - (self.bias() + places + 2);
        let index = (start >> u64::from(width.ilog2())).cast(Type::U32);
        let words = [0, 1, 2, 3].map(|next| (index + next).look_up(table.clone(), word));
        let window = [0, 1, 2].map(|at| funnel(words[at], words[at + 1], start & (width - 1)));

        let mantissa = (a.bits() & ((1u64 << places) - 1)) | (1u64 << places);
        let carried = |at: usize| mantissa.binary(Binary::MulHigh, window[at]);
        let (low, middle) = (mantissa * window[2], mantissa * window[1] + carried(2));
        let high = mantissa * window[0] + carried(1) + middle.lt(carried(2)).cast(word);

        // A fraction of a half or more counts back from the next quarter.
        let is_back = (high >> (width - 3)) & 1;
        let [upper, lower] =
            [(high, middle), (middle, low)].map(|(x, y)| funnel(x, y, x.like(2)) ^ -is_back);
        let zeros = upper.unary(Unary::LeadingZeros);
        let eighth = (EIGHTH_TURN >> (128 - width)) as u64;
        let size = funnel(upper, lower, zeros).binary(Binary::MulHigh, eighth).cast(self.ty());
        let exponent = zeros.like(self.bias() + 1 - width) - zeros;
        let scale = ((exponent << places) | (is_back << (width - 1))).bitcast(self.ty());
        [(high >> (width - 2)) + is_back, (size * scale).unless(a.eq(INFINITY), f64::NAN)]
    }
}
