//! Sets up, at import, all that a call could otherwise be the first to need.
//!
//! PyO3's cells and interned names wait for the GIL while they hold a lock. If another thread forks
//! just then, the child waits for that lock for ever. So we use none, and fill PyO3's own here.

use once_cell::race::OnceBox;
use pyo3::PyTypeInfo;
use pyo3::exceptions::PyTypeError;
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

/// The Python objects that the bridge uses.
pub struct Imports {
    pub error: Py<PyAny>,
    pub wrong_type: Py<PyAny>,
    pub decimal: Py<PyAny>,
    pub mapping: Py<PyAny>,
    pub input: Py<PyString>,
}

static IMPORTS: OnceBox<Imports> = OnceBox::new();

pub fn imports() -> &'static Imports {
    IMPORTS.get().expect("the module is imported")
}

pub fn prepare(py: Python<'_>) -> PyResult<()> {
    let import = |module, name| PyResult::Ok(py.import(module)?.getattr(name)?.unbind());
    let imports = Imports {
        error: import("vorq_fast.errors", "Error")?,
        wrong_type: import("vorq_fast.errors", "WrongType")?,
        decimal: import("decimal", "Decimal")?,
        mapping: import("collections.abc", "Mapping")?,
        input: PyString::intern(py, "input").unbind(),
    };
    IMPORTS.get_or_init(|| Box::new(imports));
    fill_cells_of_pyo3(py)
}

#[pyfunction]
fn takes_a_flag(_flag: bool) {}

/// Each line is the first use of a cell inside PyO3.
fn fill_cells_of_pyo3(py: Python<'_>) -> PyResult<()> {
    let list = PyList::empty(py);
    PanicException::type_object(py);
    list.try_iter()?.size_hint();
    list.get_type().fully_qualified_name()?;
    PyTypeError::new_err(()).add_note(py, "")?;
    // An argument that is refused, and a NumPy boolean, which PyO3 knows by its name alone.
    let takes_a_flag = wrap_pyfunction!(takes_a_flag, py)?;
    takes_a_flag.call1((&list,)).ok();
    let numpy_bool = py.eval(c"type('bool', (), {'__module__': 'numpy'})()", None, None)?;
    takes_a_flag.call1((numpy_bool,)).ok();
    // A sequence that is refused.
    py.None().extract::<Vec<bool>>(py).ok();
    Ok(())
}
