//! What a kernel can name, and the tracer that turns it into IR. Internal: use the `heddle` crate.
//!
//! - [`syntax`] and [`support`] are what the macros' output is made of.
//! - [`trace`] walks that syntax. It knows the language, and a few intrinsics.
//! - [`library`] is the rest, written as device code like any user's.

// The macros name everything through `::heddle`.
extern crate self as heddle;

mod device_type;
pub mod library;
mod shape;
pub mod support;
pub mod syntax;
pub mod trace;

pub use device_type::DeviceType;
pub use library::{Local, Shared};

/// What generated code names.
pub mod __private {
    pub use heddle_ir::{Maths, Type};

    pub use crate::device_type::{DeviceType, Words, skip};
    pub use crate::library::{mirror, std_functions};
    pub use crate::shape::{About, Field, Shape, Variant};
    pub use crate::support::{
        Call, DeviceFunction, DeviceMethod, Facts, Function, Host, Link, Never, NoOverloads,
        Operands, Place, PlainFunction, Slot, Twin, any, never,
    };
    pub use crate::syntax;
    pub use crate::trace::Entry;

    /// Every trait that holds a marker of a method of std's.
    pub mod methods {
        pub use crate::library::iterator::{
            ExactSizeMethods as _, IntoIteratorMethods as _, IteratorMethods as _,
            RangeMethods as _,
        };
        pub use crate::library::mirror::{
            Add as _, Div as _, From as _, Into as _, Mul as _, Neg as _, PartialEq as _,
            PartialOrd as _, Sub as _, TryFrom as _, TryInto as _,
        };
        pub use crate::library::option::{
            NestedOptionMethods as _, OptionMethods as _, OptionOfReferenceMethods as _,
            ResultMethods as _,
        };
        pub use crate::library::slice::{ArrayMethods as _, SliceMethods as _};
        pub use crate::library::values::{
            BoolMethods as _, ByteMethods as _, CloneMethods as _, DefaultMethods as _,
            NumberMethods as _, OrdMethods as _, OrderingMethods as _,
        };
        pub use crate::library::{Float as _, Int as _, Number as _, Signed as _, Unsigned as _};
        pub use crate::support::through_one::{Index as _, IndexMut as _};
        pub use crate::support::through_two::{Index as _, IndexMut as _};
        pub use crate::support::{
            EqThrough as _, NoOverloads as _, OrdThrough as _, PrimitiveUpdates as _,
        };
    }
}
