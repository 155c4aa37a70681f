//! The search and its database.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use heddle_python::__private::Failure as Raised;
use heddle_tune::{
    Config, ErrorKind, Failure, FailureKind, Key, Measurement, Metric, Outcome, SearchOptions,
    Space, Trial, Value,
};
use parking_lot::Mutex;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Search>()?;
    module.add_class::<Store>()
}

const METRICS: [(&str, Metric); 3] =
    [("time", Metric::Time), ("energy", Metric::Energy), ("memory", Metric::Memory)];

const FAILURES: [(&str, FailureKind); 5] = [
    ("invalid", FailureKind::Invalid),
    ("compile", FailureKind::Compile),
    ("run", FailureKind::Run),
    ("timeout", FailureKind::Timeout),
    ("wrong", FailureKind::Wrong),
];

fn named<T: Copy>(name: &str, known: &[(&str, T)]) -> PyResult<T> {
    known.iter().find(|it| it.0 == name).map(|it| it.1).ok_or_else(|| {
        let names: Vec<_> = known.iter().map(|it| it.0).collect();
        PyValueError::new_err(format!("{name:?} is not one of {names:?}"))
    })
}

fn raised(error: heddle_tune::Error) -> PyErr {
    match error.kind() {
        ErrorKind::InvalidInput => PyValueError::new_err(error.to_string()),
        ErrorKind::Io => PyOSError::new_err(error.to_string()),
        _ => Raised::from(heddle::Error::new(heddle::ErrorKind::Unsupported, error)).into(),
    }
}

fn value_from(object: &Bound<PyAny>) -> PyResult<Value> {
    use pyo3::types::{PyBool, PyFloat, PyString};
    Ok(match () {
        _ if object.is_instance_of::<PyBool>() => Value::Bool(object.extract()?),
        _ if object.is_instance_of::<PyFloat>() => Value::Float(object.extract()?),
        _ if object.is_instance_of::<PyString>() => Value::Text(object.extract()?),
        _ => Value::Int(object.extract()?),
    })
}

fn config_from(dict: &Bound<PyDict>) -> PyResult<Config> {
    dict.iter().map(|(name, value)| Ok((name.extract::<String>()?, value_from(&value)?))).collect()
}

fn dict_from<'py>(py: Python<'py>, config: &Config) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (name, value) in config.iter() {
        let value = match value {
            Value::Int(it) => it.into_bound_py_any(py),
            Value::Float(it) => it.into_bound_py_any(py),
            Value::Bool(it) => it.into_bound_py_any(py),
            other => other.as_text().into_bound_py_any(py),
        };
        dict.set_item(name, value?)?;
    }
    Ok(dict)
}

/// The configuration, the seconds, joules and bytes, and the failure's kind and message.
type Row<'py> =
    (Bound<'py, PyDict>, Option<(f64, Option<f64>, Option<u64>)>, Option<(String, String)>);

fn trial_from((config, figures, failure): &Row) -> PyResult<Trial> {
    let outcome: Outcome = match (*figures, failure) {
        (_, Some((kind, message))) => Failure::new(named(kind, &FAILURES)?, message).into(),
        (Some((seconds, joules, bytes)), None) => {
            let mut measurement = Measurement::new(seconds);
            (measurement.joules, measurement.bytes) = (joules, bytes);
            measurement.into()
        }
        (None, None) => return Err(PyValueError::new_err("a trial has no outcome")),
    };
    Ok(Trial::new(config_from(config)?, outcome))
}

fn rows_from<'py>(py: Python<'py>, trials: &[Trial]) -> PyResult<Vec<Row<'py>>> {
    let row = |trial: &Trial| {
        let config = dict_from(py, &trial.config)?;
        Ok(match &trial.outcome {
            Outcome::Measured(it) => (config, Some((it.seconds, it.joules, it.bytes)), None),
            Outcome::Failed(it) => {
                let kind =
                    FAILURES.iter().find(|known| known.1 == it.kind).map_or("run", |it| it.0);
                (config, None, Some((kind.into(), it.message.clone())))
            }
        })
    };
    trials.iter().map(row).collect()
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options<'py> {
    strategy: String,
    seed: u64,
    max_trials: Option<usize>,
    max_seconds: Option<f64>,
    patience: Option<usize>,
    objective: String,
    limits: Vec<(String, f64)>,
    first: Vec<Bound<'py, PyDict>>,
    priors: Vec<Vec<Row<'py>>>,
}

impl Options<'_> {
    fn build(&self) -> PyResult<SearchOptions> {
        let mut options = SearchOptions::new()
            .strategy(self.strategy.parse().map_err(raised)?)
            .seed(self.seed)
            .objective(named(&self.objective, &METRICS)?);
        options = self.max_trials.into_iter().fold(options, SearchOptions::max_trials);
        options = self.patience.into_iter().fold(options, SearchOptions::patience);
        if let Some(seconds) = self.max_seconds {
            let bad = |_| PyValueError::new_err(format!("`max_seconds` cannot be {seconds}"));
            options = options.max_time(Duration::try_from_secs_f64(seconds).map_err(bad)?);
        }
        for (metric, most) in &self.limits {
            options = options.limit(named(metric, &METRICS)?, *most);
        }
        for config in &self.first {
            options = options.first(config_from(config)?);
        }
        for prior in &self.priors {
            options = options.prior(&prior.iter().map(trial_from).collect::<PyResult<Vec<_>>>()?);
        }
        Ok(options)
    }
}

struct Sendable<T>(T);

// SAFETY: a space or a search is kept from other threads only by its constraints, and the one that
// is given here holds nothing but `Py`s.
unsafe impl Send for Sendable<Space<'static>> {}
// SAFETY: as for a space.
unsafe impl Send for Sendable<heddle_tune::Search<'static>> {}

#[pyclass(frozen, module = "heddle._native")]
struct Search {
    search: Mutex<Sendable<heddle_tune::Search<'static>>>,
    /// What the constraint raised. The search has then been misled, so every later call raises it.
    raised: Arc<Mutex<Option<PyErr>>>,
}

impl Search {
    fn with<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut heddle_tune::Search<'static>) -> R + Send,
    ) -> PyResult<R> {
        let result = py.detach(|| work(&mut self.search.lock().0));
        self.raised.lock().as_ref().map_or(Ok(result), |error| Err(error.clone_ref(py)))
    }
}

#[pymethods]
impl Search {
    #[new]
    fn new(
        py: Python,
        parameters: Vec<(String, Vec<Bound<PyAny>>)>,
        constraint: Option<Py<PyAny>>,
        options: Options,
    ) -> PyResult<Self> {
        let (mut space, first_error) = (Space::new(), Arc::new(Mutex::new(None)));
        for (name, values) in &parameters {
            space =
                space.parameter(name, values.iter().map(value_from).collect::<PyResult<Vec<_>>>()?);
        }
        if let Some(constraint) = constraint {
            let first_error = Arc::clone(&first_error);
            // After an exception it admits everything, so that the search returns soon.
            space = space.constraint(move |config| {
                let holds =
                    |py: Python| constraint.bind(py).call1((dict_from(py, config)?,))?.is_truthy();
                let has_raised = first_error.lock().is_some();
                let keep = |error| *first_error.lock() = Some(error);
                has_raised || Python::attach(holds).map_err(keep).unwrap_or(true)
            });
        }
        let (space, options) = (Sendable(space), options.build()?);
        let search = py.detach(move || {
            let space = space;
            heddle_tune::Search::new(space.0, options).map(Sendable)
        });
        let search = Self { search: Mutex::new(search.map_err(raised)?), raised: first_error };
        search.with(py, |_| ()).map(|()| search)
    }

    fn ask<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.with(py, |it| it.ask())?.map(|config| dict_from(py, &config)).transpose()
    }

    fn tell(&self, py: Python, row: Row) -> PyResult<()> {
        let trial = trial_from(&row)?;
        self.with(py, |it| it.tell(trial))
    }

    fn trials<'py>(&self, py: Python<'py>) -> PyResult<Vec<Row<'py>>> {
        rows_from(py, &self.with(py, |it| it.trials().to_vec())?)
    }

    fn ranking<'py>(&self, py: Python<'py>, most: Option<usize>) -> PyResult<Vec<Row<'py>>> {
        let most = most.unwrap_or(usize::MAX);
        let best =
            self.with(py, |it| it.ranking().into_iter().take(most).cloned().collect::<Vec<_>>());
        rows_from(py, &best?)
    }

    fn has_given_up(&self, py: Python) -> PyResult<bool> {
        self.with(py, |it| it.has_given_up())
    }
}

#[derive(FromPyObject)]
struct KeyFields {
    kernel: String,
    version: String,
    device: String,
    driver: String,
    variant: String,
    sizes: Vec<u64>,
}

/// One key of a database.
#[pyclass(frozen, module = "heddle._native")]
struct Store {
    database: heddle_tune::Database,
    key: Key,
}

#[pymethods]
impl Store {
    #[new]
    fn new(py: Python, path: Option<PathBuf>, key: KeyFields) -> PyResult<Self> {
        let no_folder = || PyOSError::new_err("there is no data folder: give `database`");
        let path = path.or_else(heddle_tune::Database::default_path).ok_or_else(no_folder)?;
        let KeyFields { kernel, version, device, driver, variant, sizes } = key;
        let key = Key::new(kernel)
            .version(version)
            .device(device)
            .driver(driver)
            .variant(variant)
            .sizes(sizes);
        Ok(Self { database: py.detach(|| heddle_tune::Database::open(path)).map_err(raised)?, key })
    }

    fn record(&self, py: Python, row: Row) -> PyResult<()> {
        let trial = trial_from(&row)?;
        py.detach(|| self.database.record(&self.key, &trial)).map_err(raised)
    }

    fn set_ranking(&self, py: Python, rows: Vec<Row>) -> PyResult<()> {
        let ranking = rows.iter().map(trial_from).collect::<PyResult<Vec<_>>>()?;
        py.detach(|| self.database.set_ranking(&self.key, &ranking)).map_err(raised)
    }

    fn trials<'py>(&self, py: Python<'py>) -> PyResult<Vec<Row<'py>>> {
        rows_from(py, &py.detach(|| self.database.trials(&self.key)).map_err(raised)?)
    }

    fn priors<'py>(&self, py: Python<'py>) -> PyResult<Vec<Vec<Row<'py>>>> {
        let priors = py.detach(|| self.database.priors(&self.key)).map_err(raised)?;
        priors.iter().map(|trials| rows_from(py, trials)).collect()
    }
}
