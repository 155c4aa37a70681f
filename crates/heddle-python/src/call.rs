//! One call from Python: its arrays are taken and checked together, and then lent to the work.

use std::cell::Cell;
use std::ops::Range;
use std::panic::resume_unwind;

use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::argument::{Argument, Tuple};
use crate::array::{Array, LEGACY_STREAM, Place, stream_handle};
use crate::data_type::DataType;
use crate::error::Outcome;
use crate::visit::Visit;
use crate::{gpu, held, host};

/// An argument that must be an array.
pub struct Given<'a, 'py> {
    name: &'static str,
    object: Option<&'a Bound<'py, PyAny>>,
    writes: bool,
}

impl<'a, 'py> Given<'a, 'py> {
    pub fn read(name: &'static str, object: impl Into<Option<&'a Bound<'py, PyAny>>>) -> Self {
        Self { name, object: object.into(), writes: false }
    }

    pub fn write(name: &'static str, object: impl Into<Option<&'a Bound<'py, PyAny>>>) -> Self {
        Self { name, object: object.into(), writes: true }
    }
}

/// An array that has passed the checks.
pub(crate) struct Operand {
    pub argument: Argument<'static>,
    pub array: Array,
    pub span: Range<u64>,
    pub writes: bool,
    /// Whether the one view that may write it has been made.
    pub is_taken: Cell<bool>,
}

/// Its arrays are known by their places in the list that made it.
pub struct Call<'py> {
    py: Python<'py>,
    operands: SmallVec<[Option<Operand>; 4]>,
    place: Place,
    stream: usize,
}

/// The legacy stream is in order with each thread's own, and unlike that, any thread can mark it.
pub(crate) fn usable(stream: usize) -> usize {
    if stream <= 2 { LEGACY_STREAM } else { stream }
}

impl<'py> Call<'py> {
    pub fn new(
        py: Python<'py>,
        function: &'static str,
        given: &[Given],
        stream: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let blame_stream = Argument { function, name: "stream" };
        let mut chosen =
            stream.map(|it| stream_handle(blame_stream, it).map(usable)).transpose()?;
        let mut consumer =
            |home: Option<usize>| *chosen.get_or_insert(usable(home.unwrap_or(0))) as isize;
        let mut call = Self { py, operands: SmallVec::new(), place: Place::Host, stream: 0 };
        for &Given { name, object, writes } in given {
            let take =
                |object| Operand::new(Argument { function, name }, object, writes, &mut consumer);
            call.operands.push(object.map(take).transpose()?);
        }
        call.stream = chosen.unwrap_or(LEGACY_STREAM);
        call.place = call.common_place()?;
        if call.place == Place::Host && stream.is_some() {
            return Err(blame_stream.value_error("is given, but the arrays are on the CPU"));
        }
        call.refuse_overlap()?;
        Ok(call)
    }

    fn present(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().flatten()
    }

    fn common_place(&self) -> PyResult<Place> {
        let first = self.present().find(|it| !it.span.is_empty()).or(self.present().next());
        let Some(first) = first else { return Ok(Place::Host) };
        let (name, place) = (first.argument.name, first.array.place);
        // The CUDA array interface does not tell which GPU an empty array is on.
        let fits = |it: &Operand| match (it.array.place, place) {
            (Place::Cuda(_), Place::Cuda(_)) if it.span.is_empty() => true,
            (own, _) => own == place,
        };
        match self.present().find(|it| !fits(it)) {
            None => Ok(place),
            Some(Operand { argument, array, .. }) => Err(argument
                .value_error(format_args!("is on {}, but `{name}` is on {place}", array.place))),
        }
    }

    fn refuse_overlap(&self) -> PyResult<()> {
        for output in self.present().filter(|it| it.writes) {
            let overlaps = |other: &&Operand| {
                !std::ptr::eq(*other, output)
                    && other.span.start < output.span.end
                    && output.span.start < other.span.end
            };
            if let Some(Operand { argument: Argument { name, .. }, .. }) =
                self.present().find(overlaps)
            {
                let problem = format_args!("is written, and its memory overlaps that of `{name}`");
                return Err(output.argument.value_error(problem));
            }
        }
        Ok(())
    }

    /// Checks that these arrays, where they are present, have one shape.
    pub fn same_shape(&self, indices: &[usize]) -> PyResult<()> {
        let mut operands = indices.iter().filter_map(|&index| self.operands[index].as_ref());
        let Some(first) = operands.next() else { return Ok(()) };
        match operands.find(|it| !it.array.shape.iter().eq(&first.array.shape)) {
            None => Ok(()),
            Some(odd) => Err(odd.argument.value_error(format_args!(
                "has the shape {}, but `{}` has {}",
                Tuple(&odd.array.shape),
                first.argument.name,
                Tuple(&first.array.shape)
            ))),
        }
    }

    /// Checks that an array has this axis, and counts it back from -1.
    pub fn axis(&self, index: usize, axis: isize) -> PyResult<isize> {
        let Some(Operand { argument, array, .. }) = &self.operands[index] else { return Ok(-1) };
        let rank = array.shape.len() as isize;
        if !(-rank..rank).contains(&axis) {
            let shape = Tuple(&array.shape);
            let problem = format_args!("has the shape {shape}, but `axis` is {axis}");
            return Err(argument.value_error(problem));
        }
        Ok(if axis < 0 { axis } else { axis - rank })
    }

    /// Which of these types an array has. An absent one has the first.
    pub fn choose(&self, index: usize, types: &[DataType]) -> PyResult<usize> {
        self.operands[index].as_ref().map_or(Ok(0), |operand| operand.choose(types))
    }

    /// Gives these arrays axes of length 1 in front, up to this rank.
    pub fn pad(&mut self, indices: Range<usize>, rank: usize) -> PyResult<()> {
        for Operand { argument, array, .. } in self.operands[indices].iter_mut().flatten() {
            let Some(more) = rank.checked_sub(array.shape.len()) else {
                return Err(argument.value_error(format_args!("has over {rank} axes")));
            };
            array.shape.insert_many(0, std::iter::repeat_n(1, more));
            array.strides.insert_many(0, std::iter::repeat_n(0, more));
        }
        Ok(())
    }

    /// Gives an array an axis of length 1, with so many after it.
    pub fn insert_axis(&mut self, index: usize, after: usize) {
        if let Some(Operand { array, .. }) = &mut self.operands[index] {
            let axis = array.shape.len().saturating_sub(after);
            array.shape.insert(axis, 1);
            array.strides.insert(axis, 0);
        }
    }

    /// Checks that these arrays have one type, and has them pass for unsigned integers of its size.
    pub fn treat_as_bits(&mut self, indices: &[usize]) -> PyResult<()> {
        let mut common = None;
        for &index in indices {
            let Some(operand) = &mut self.operands[index] else { continue };
            let dtype = *common.get_or_insert(operand.array.dtype);
            if operand.array.dtype != dtype {
                return Err(operand.wrong_type(&[dtype]));
            }
            operand.array.dtype = dtype.as_bits();
        }
        Ok(())
    }

    pub fn dtype(&self, index: usize) -> Option<DataType> {
        self.operands[index].as_ref().map(|operand| operand.array.dtype)
    }

    /// Runs `work` with the GIL released. On the CPU it has ended on return, and on a GPU it is in
    /// order with the arrays' streams.
    #[inline]
    pub fn run(self, work: impl FnOnce(&Visit) -> Outcome + Send) -> PyResult<()> {
        let mut work = Some(work);
        self.run_erased(&mut |visit| work.take().map_or(Ok(()), |work| work(visit)))
    }

    fn run_erased(mut self, work: &mut (dyn FnMut(&Visit) -> Outcome + Send)) -> PyResult<()> {
        let (operands, stream) = (&mut self.operands[..], self.stream);
        let outcome = match self.place {
            Place::Host => self.py.detach(move || host::run(operands, work)),
            Place::Cuda(device) => {
                let (outcome, keep) =
                    self.py.detach(move || gpu::run(device, stream, operands, work));
                held::keep(
                    keep,
                    stream,
                    self.operands.drain(..).flatten().map(|it| it.array.owner),
                );
                outcome
            }
        };
        Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic))?)
    }
}

impl Operand {
    fn new(
        argument: Argument<'static>,
        object: &Bound<PyAny>,
        writes: bool,
        consumer: &mut dyn FnMut(Option<usize>) -> isize,
    ) -> PyResult<Self> {
        let array = Array::import(argument, object, consumer)?;
        let span = array.span(argument)?;
        if writes && array.is_read_only {
            return Err(argument.value_error("is written, but is read-only"));
        } else if writes && array.may_repeat() {
            return Err(argument.value_error(format_args!(
                "is written, but its axes overlap: it has the shape {} and the strides {}",
                Tuple(&array.shape),
                Tuple(&array.strides)
            )));
        }
        Ok(Self { argument, array, span, writes, is_taken: Cell::new(false) })
    }

    /// Booleans can be read as bytes.
    pub(crate) fn choose(&self, types: &[DataType]) -> PyResult<usize> {
        let own = self.array.dtype;
        let seen = if own == DataType::BOOL && !self.writes { own.as_bits() } else { own };
        types.iter().position(|&dtype| dtype == seen).ok_or_else(|| self.wrong_type(types))
    }

    fn wrong_type(&self, wanted: &[DataType]) -> PyErr {
        let mut names: Vec<_> = wanted.iter().map(DataType::to_string).collect();
        let (own, last) = (self.array.dtype, names.pop().unwrap_or_default());
        let others = if names.is_empty() { String::new() } else { names.join(", ") + " or " };
        self.argument.type_error(format_args!("has the type {own}, but must have {others}{last}"))
    }
}
