//! A CPU's copy of a pipeline's next tile, a few pieces before each block of the product that uses
//! the tile at hand. The product leaves the core's loads and stores idle, and hides their waits.

use heddle_ir::{Binary, Builder, Compare, Exit, Type, Values};

use super::build::Shorthands;
use super::pack::Pack;
use crate::passes::Variable;

#[derive(Clone, Copy)]
pub struct Weave {
    /// Its values are those of one request. The variables hold the latest one's.
    pack: Pack,
    places: [Variable; 3],
    /// The pieces that are still to be copied.
    left: Variable,
}

impl Weave {
    pub fn new(b: &mut Builder, pack: Pack) -> Self {
        let places = pack.places().map(|place| Variable::new(b, b.ty(place)));
        Self { pack, places, left: Variable::new(b, Type::U32) }
    }

    /// A tile at the edge of its tensor is copied at once.
    pub fn start(&self, b: &mut Builder, pack: Pack) {
        Variable::set_all(&self.places, b, &pack.places());
        let is_full = pack.is_full(b);
        let all = |b: &mut Builder| Exit::Yield([b.word(pack.pieces())][..].into());
        let none = |b: &mut Builder| {
            pack.copy_all(b, true);
            Exit::Yield([b.word(0)][..].into())
        };
        let left = b.if_else(is_full, &[Type::U32], all, none)[0];
        self.left.set(b, left);
    }

    /// Copies one of so many equal shares, unless nothing is left.
    pub fn copy_share(&self, b: &mut Builder, shares: u32) {
        let (places, left) = (self.places.map(|place| place.get(b)), self.left.get(b));
        let pack = self.pack.with_places(b, places);
        let share = b.binary_with(Binary::Min, left, pack.pieces().div_ceil(shares).into());
        let (rest, all) = (b.binary(Binary::Sub, left, share), b.word(pack.pieces()));
        self.left.set(b, rest);
        let [first, end] = [left, rest].map(|it| b.binary(Binary::Sub, all, it));
        b.repeat(&[first], &[], |b, label, params| {
            let goes_on = b.compare(Compare::Lt, params[0], end);
            let leave = |_: &mut Builder| Exit::Break(label, Values::new());
            b.if_else(goes_on, &[], |_| Exit::Yield(Values::new()), leave);
            // The bound changes nothing, but shows the printer that no lane's index wraps.
            let nth = b.binary_with(Binary::Min, params[0], (pack.pieces() - 1).into());
            pack.copy_piece(b, nth, false);
            Exit::Continue(label, [b.plus(params[0], 1)][..].into())
        });
    }
}
