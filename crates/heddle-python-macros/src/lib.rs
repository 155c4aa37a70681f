//! The attribute of `heddle-python`. Internal: use that crate.

mod options;
mod parameter;
mod wrapper;

use proc_macro::TokenStream;

/// Makes a Python function of a kernel, or of a host function that launches some. List it in
/// `heddle_python::module!`.
///
/// | Option | Means |
/// | --- | --- |
/// | `grid = Grid::threads(y.len())` | A kernel's grid. It sees the scalars, and each array as a view |
/// | `T = [f32, f64]` | The types that `T` may be. The first array of `T` chooses |
/// | `same_shape(x, y)` | These arrays must have one shape |
///
/// On a kernel, put it above `#[kernel]`. A host function takes a `&Stream` first, and returns
/// `heddle::Result<()>`.
///
/// | A kernel takes | A host function takes | Python gives |
/// | --- | --- | --- |
/// | `&[T]` | `View<T>` | A contiguous array of any shape |
/// | `&mut [T]`, `&[Atomic<T>]` | `ViewMut<T>` | The same, writable |
/// | `&Tensor<T, N>`, `&Matrix<T>` | `TensorView<T, N>` | An array of `N` axes, with any strides that are not negative |
/// | `&mut Tensor<T, N>`, `&Tensor<Atomic<T>, N>` | `TensorViewMut<T, N>` | The same, writable |
/// | A number, a `bool`, or an array of them | The same | A number, a `bool`, or a sequence |
/// | An `Option` of any of these | The same | That, or `None`, which is the default for the last parameters |
///
/// The Python function has these parameters, and then the keyword `stream`.
#[proc_macro_attribute]
pub fn export(options: TokenStream, item: TokenStream) -> TokenStream {
    let expand = || wrapper::expand(&syn::parse(options)?, &syn::parse(item.clone())?);
    let wrapper = TokenStream::from(expand().unwrap_or_else(syn::Error::into_compile_error));
    [item, wrapper].into_iter().collect()
}
