//! The parameters that the tile cases pin, and the changes that `--sweep` makes to them.

use std::fmt;

use anyhow::{Context, Result, bail};
use heddle::{Grid, Lowering};

pub const MATMUL_BF16: Tiling = Tiling::matmul([128, 256, 64], 4, Lowering::Best);
pub const MATMUL_BF16_MMA: Tiling = Tiling::matmul([128, 256, 64], 3, Lowering::Subgroup);
pub const MATMUL_F32_CUDA: Tiling = Tiling::matmul([128, 128, 32], 3, Lowering::Best);
pub const MATMUL_F32_WGPU: Tiling = Tiling::matmul([128, 128, 32], 1, Lowering::Best);
pub const MATMUL_F32_CPU: Tiling = Tiling::matmul([512, 512, 128], 2, Lowering::Best);
pub const ATTENTION: Tiling = Tiling::attention([128, 128], 2, Lowering::Best);
pub const ATTENTION_CAUSAL: Tiling = Tiling::attention([128, 128], 2, Lowering::Best);

const LOWERINGS: [(&str, Lowering); 4] = [
    ("plain", Lowering::Plain),
    ("subgroup", Lowering::Subgroup),
    ("group", Lowering::Group),
    ("best", Lowering::Best),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tiling {
    pub bm: usize,
    pub bn: usize,
    /// 0 for a kernel that has none.
    pub bk: usize,
    pub depth: usize,
    pub lowering: Lowering,
}

impl Tiling {
    const fn matmul([bm, bn, bk]: [usize; 3], depth: usize, lowering: Lowering) -> Self {
        Self { bm, bn, bk, depth, lowering }
    }

    const fn attention([bm, bn]: [usize; 2], depth: usize, lowering: Lowering) -> Self {
        Self { bm, bn, bk: 0, depth, lowering }
    }

    pub fn grid(&self) -> Grid {
        Grid::tiles_with(self.lowering)
    }

    /// With changes such as `bn=128,lowering=group`.
    pub fn with(mut self, changes: &str) -> Result<Self> {
        for change in changes.split(',').filter(|change| !change.is_empty()) {
            let (name, value) = change.split_once('=').unwrap_or((change, ""));
            let number = || value.parse().with_context(|| format!("`{change}` gives no number"));
            match name {
                "bm" => self.bm = number()?,
                "bn" => self.bn = number()?,
                "bk" if self.bk != 0 => self.bk = number()?,
                "depth" => self.depth = number()?,
                "lowering" => match LOWERINGS.iter().find(|(name, _)| *name == value) {
                    Some(&(_, lowering)) => self.lowering = lowering,
                    None => {
                        bail!("`lowering` is plain, subgroup, group or best, and not `{value}`")
                    }
                },
                _ => bail!("`{name}` is not among this case's parameters, {self}"),
            }
        }
        Ok(self)
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { bm, bn, bk, depth, lowering } = self;
        let bk = if *bk == 0 { String::new() } else { format!("bk={bk},") };
        let lowering = format!("{lowering:?}").to_lowercase();
        f.pad(&format!("bm={bm},bn={bn},{bk}depth={depth},lowering={lowering}"))
    }
}

#[test]
fn changes_apply_to_the_pinned_values_and_read_back() {
    let changed = MATMUL_BF16.with("bn=48,depth=9,lowering=plain").unwrap();
    assert_eq!(changed, Tiling { bn: 48, depth: 9, lowering: Lowering::Plain, ..MATMUL_BF16 });
    assert_eq!(MATMUL_F32_CPU.with(&changed.to_string()).unwrap(), changed);
    for wrong in ["bk=64", "bm", "bm=x", "lowering=fast", "rows=16"] {
        assert!(ATTENTION.with(wrong).is_err(), "{wrong}");
    }
}
