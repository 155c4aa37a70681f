//! Types, as the tracer sees them.
//!
//! A value is a flat list of scalars, its *leaves*. In memory it is a list of *columns*: one for
//! each scalar field, however many arrays lie around it. A reference holds, for each column of
//! what it points to, a memory, an index and a stride for each of those arrays. So references are
//! plain values too, and one can point into a buffer of structs as well as at a variable.

use std::ops::Range;
use std::rc::Rc;

use heddle_ir::Type;

use crate::support::Function;
use crate::trace::{Adapter, Captures};

/// The type of an enum's first leaf, which numbers its variant.
pub const TAG: Type = Type::U32;

#[derive(Clone)]
pub struct Shape(Rc<Node>);

struct Node {
    kind: Kind,
    /// How many leaves it has. None is ever built for a slice.
    width: usize,
    columns: Vec<Column>,
}

pub(crate) enum Kind {
    Scalar(Type),
    Record(Record),
    Array(Shape, usize),
    Slice(Shape),
    /// With the type of its indices.
    Ref(Shape, Type),
    Text(&'static str),
}

#[derive(Clone)]
pub(crate) struct Record {
    pub name: &'static str,
    pub role: Role,
    pub fields: Vec<Field>,
}

#[derive(Clone)]
pub(crate) enum Role {
    Tuple,
    Struct(About),
    /// The fields are the tag, and then those of each variant in turn.
    Enum(About, Vec<Case>),
    /// One field, an array, on which operators act item by item.
    Vector,
    /// The fields are `start` and `end`, where it has them.
    Range {
        inclusive: bool,
    },
    Iterator(Adapter),
    /// The fields are what it captures.
    Closure(Rc<Captures>),
    Function(fn() -> Function),
}

#[derive(Clone, Copy)]
pub struct About {
    pub name: &'static str,
    pub size: usize,
    pub derives_eq: bool,
    pub derives_ord: bool,
    /// It has a `Drop` or a `Deref`, which rustc calls where the syntax shows nothing.
    pub has_hidden_calls: bool,
}

#[derive(Clone)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    /// In bytes, on the host. Only a struct's is ever used.
    pub offset: usize,
}

pub struct Variant {
    pub name: &'static str,
    pub discriminant: i128,
    pub fields: Vec<Field>,
}

#[derive(Clone)]
pub(crate) struct Case {
    pub name: &'static str,
    pub discriminant: i128,
    pub fields: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Leaf {
    pub ty: Type,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Data,
    /// The part of a reference that names a memory.
    Memory,
    /// A reference's index, stride or length.
    Address,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Column {
    pub leaf: Leaf,
    /// How many arrays and slices lie around it.
    pub rank: usize,
}

impl Field {
    pub(crate) fn new(name: &'static str, shape: Shape) -> Self {
        Self { name, shape, offset: 0 }
    }
}

impl About {
    /// For a type of std or of the library that is never in a buffer.
    pub(crate) fn plain(name: &'static str) -> Self {
        Self { name, size: 0, derives_eq: true, derives_ord: false, has_hidden_calls: false }
    }
}

impl Shape {
    pub(crate) fn new(kind: Kind) -> Self {
        let flat = |leaves: Vec<Leaf>| {
            (leaves.len(), leaves.into_iter().map(|leaf| Column { leaf, rank: 0 }).collect())
        };
        let deeper = |item: &Shape| {
            item.columns()
                .iter()
                .map(|column| Column { rank: column.rank + 1, ..*column })
                .collect()
        };
        let (width, columns) = match &kind {
            Kind::Scalar(ty) => flat(vec![Leaf { ty: *ty, purpose: Purpose::Data }]),
            Kind::Record(record) => {
                let shapes = record.fields.iter().map(|field| &field.shape);
                (
                    shapes.clone().map(Shape::width).fold(0, usize::saturating_add),
                    shapes.flat_map(Shape::columns).copied().collect(),
                )
            }
            Kind::Array(item, len) => (item.width().saturating_mul(*len), deeper(item)),
            Kind::Slice(item) => (usize::MAX, deeper(item)),
            Kind::Ref(target, index) => flat(target.reference_leaves(*index)),
            Kind::Text(_) => flat(Vec::new()),
        };
        Self(Rc::new(Node { kind, width, columns }))
    }

    fn reference_leaves(&self, index: Type) -> Vec<Leaf> {
        let address = Leaf { ty: index, purpose: Purpose::Address };
        let mut leaves = Vec::new();
        for column in self.columns() {
            leaves.push(Leaf { ty: Type::U32, purpose: Purpose::Memory });
            leaves.extend(vec![address; 1 + column.rank]);
        }
        // An array's length too, so that unsizing changes no leaf.
        leaves.extend(self.item().map(|_| address));
        leaves
    }

    pub(crate) fn scalar(ty: Type) -> Self {
        Self::new(Kind::Scalar(ty))
    }

    pub(crate) fn record(name: &'static str, role: Role, fields: Vec<Field>) -> Self {
        Self::new(Kind::Record(Record { name, role, fields }))
    }

    pub(crate) fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        Self::record(
            "tuple",
            Role::Tuple,
            items.into_iter().map(|item| Field::new("", item)).collect(),
        )
    }

    pub fn structure(about: About, fields: Vec<Field>) -> Self {
        Self::record(about.name, Role::Struct(about), fields)
    }

    pub fn enumeration(about: About, variants: Vec<Variant>) -> Self {
        let mut fields = vec![Field::new("", Self::scalar(TAG))];
        let cases = variants.into_iter().map(|variant| {
            let first = fields.len();
            fields.extend(variant.fields);
            Case {
                name: variant.name,
                discriminant: variant.discriminant,
                fields: first..fields.len(),
            }
        });
        let cases = cases.collect();
        Self::record(about.name, Role::Enum(about, cases), fields)
    }

    /// An enum of std, whose variants hold one field or none.
    pub(crate) fn choice<const N: usize>(
        name: &'static str,
        variants: [(&'static str, i128, Option<Self>); N],
    ) -> Self {
        let variants = variants.map(|(name, discriminant, field)| Variant {
            name,
            discriminant,
            fields: field.map(|shape| Field::new("0", shape)).into_iter().collect(),
        });
        Self::enumeration(About::plain(name), variants.into())
    }

    pub(crate) fn option(self) -> Self {
        Self::choice("Option", [("None", 0, None), ("Some", 1, Some(self))])
    }

    pub(crate) fn array(self, len: usize) -> Self {
        Self::new(Kind::Array(self, len))
    }

    pub(crate) fn slice(self) -> Self {
        Self::new(Kind::Slice(self))
    }

    pub(crate) fn reference(self, index: Type) -> Self {
        Self::new(Kind::Ref(self, index))
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub(crate) fn width(&self) -> usize {
        self.0.width
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.0.columns
    }

    pub(crate) fn as_scalar(&self) -> Option<Type> {
        if let Kind::Scalar(ty) = self.kind() { Some(*ty) } else { None }
    }

    /// The item of an array or slice.
    pub(crate) fn item(&self) -> Option<&Self> {
        if let Kind::Array(item, _) | Kind::Slice(item) = self.kind() { Some(item) } else { None }
    }

    pub(crate) fn role(&self) -> Option<&Role> {
        if let Kind::Record(record) = self.kind() { Some(&record.role) } else { None }
    }

    pub(crate) fn fields(&self) -> &[Field] {
        if let Kind::Record(record) = self.kind() { &record.fields } else { &[] }
    }

    /// The number of a field, among those in a range. A tuple's fields are named by position.
    pub(crate) fn find_field(&self, name: &str, among: Range<usize>) -> Option<usize> {
        match name.parse::<usize>() {
            Ok(position) => among.clone().nth(position),
            Err(_) => among.into_iter().find(|&number| self.fields()[number].name == name),
        }
    }

    /// Which of a record's leaves or columns are those of one field.
    pub(crate) fn field_range(
        &self,
        number: usize,
        count: impl Fn(&Self) -> usize,
    ) -> Range<usize> {
        let start = self.fields()[..number].iter().map(|field| count(&field.shape)).sum();
        start..start + count(&self.fields()[number].shape)
    }

    pub(crate) fn leaves(&self) -> Vec<Leaf> {
        match self.kind() {
            Kind::Record(record) => {
                record.fields.iter().flat_map(|field| field.shape.leaves()).collect()
            }
            Kind::Array(item, len) => item.leaves().repeat(*len),
            _ => self.columns().iter().map(|column| column.leaf).collect(),
        }
    }

    /// How many references lie around what it is.
    pub(crate) fn depth(&self) -> usize {
        if let Kind::Ref(target, _) = self.kind() { 1 + target.depth() } else { 0 }
    }

    pub(crate) fn has_references(&self) -> bool {
        self.columns().iter().any(|column| column.leaf.purpose != Purpose::Data)
    }

    /// The first answer for it or any part of it, behind references too.
    pub(crate) fn search<T>(&self, ask: &impl Fn(&Self) -> Option<T>) -> Option<T> {
        ask(self).or_else(|| match self.kind() {
            Kind::Record(record) => record.fields.iter().find_map(|field| field.shape.search(ask)),
            Kind::Array(inner, _) | Kind::Slice(inner) | Kind::Ref(inner, _) => inner.search(ask),
            Kind::Scalar(_) | Kind::Text(_) => None,
        })
    }

    /// The shape that values of both fit with no change to their leaves.
    pub(crate) fn unite(&self, other: &Self) -> Option<Self> {
        if Rc::ptr_eq(&self.0, &other.0) {
            return Some(self.clone());
        }
        match (self.kind(), other.kind()) {
            (Kind::Scalar(a), Kind::Scalar(b)) => (a == b).then(|| self.clone()),
            (Kind::Text(a), Kind::Text(b)) => (a == b).then(|| self.clone()),
            (Kind::Array(a, n), Kind::Array(b, m)) if n == m => Some(a.unite(b)?.array(*n)),
            (Kind::Ref(a, index), Kind::Ref(b, _)) => {
                let target = a.unite(b).or_else(|| Some(a.item()?.unite(b.item()?)?.slice()))?;
                Some(target.reference(*index))
            }
            (Kind::Record(a), Kind::Record(b)) if a.is_like(b) => {
                let fields = a
                    .fields
                    .iter()
                    .zip(&b.fields)
                    .map(|(a, b)| Some(Field { shape: a.shape.unite(&b.shape)?, ..*a }));
                Some(Self::record(a.name, a.role.clone(), fields.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }
}

impl Record {
    /// rustc has checked the types, so only what it would make a function pointer can differ.
    fn is_like(&self, other: &Self) -> bool {
        self.fields.len() == other.fields.len()
            && match (&self.role, &other.role) {
                (Role::Closure(a), Role::Closure(b)) => a.is_same_code(b),
                (Role::Function(a), Role::Function(b)) => std::ptr::fn_addr_eq(*a, *b),
                _ => self.name == other.name,
            }
    }
}
