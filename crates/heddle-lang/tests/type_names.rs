//! The tracer reads references from the names of types, whose form rustc does not promise.

use std::any::type_name;

use heddle_lang::support::Coercion;
use heddle_lang::{Local, Shared};

fn of<T: ?Sized>() -> (usize, bool, bool) {
    let Coercion { depth, mutable, slice } = Coercion::to(type_name::<T>());
    (depth, mutable, slice)
}

#[test]
fn reads_the_names_that_rustc_writes() {
    assert_eq!(of::<f32>(), (0, false, false));
    assert_eq!(of::<(&u8, &[u8])>(), (0, false, false));
    assert_eq!(of::<&'static [f32]>(), (1, false, true));
    assert_eq!(of::<&mut [[f32; 4]]>(), (1, true, true));
    assert_eq!(of::<&[[f32; 4]; 16]>(), (1, false, false));
    assert_eq!(of::<&&mut Option<&[u8]>>(), (2, false, false));
    assert_eq!(of::<Shared<[u8; 2]>>(), (1, false, true));
    assert_eq!(of::<&mut Local<u32>>(), (2, true, true));
}
