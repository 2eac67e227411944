//! The Python binding, `vorq_fast._core`: convert, detach, call, and map the error.

mod args;
mod batch;
mod builder;
mod call;
mod json;
mod keys;
mod lines;
mod metering;
mod money;
mod network;
mod node;
mod order;
mod result_types;
mod results;
mod signer;
mod value;
mod verified;
mod verify;

use pyo3::prelude::*;

use crate::kernels::{self, Backend};

/// The code path that runs. `VORQ_FAST_BACKEND` selects another when the package is imported.
#[pyfunction]
fn backend() -> &'static str {
    kernels::backend().name()
}

/// The code paths that this CPU can run, best first.
#[pyfunction]
fn backends() -> Vec<&'static str> {
    Backend::available().map(Backend::name).collect()
}

#[pymodule(gil_used = false)]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    call::prepare(module.py())?;
    node::check_layout(module.py())?;
    kernels::select_backend()?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(backend, module)?)?;
    module.add_function(wrap_pyfunction!(backends, module)?)?;
    module.add_class::<value::Value>()?;
    let parts = [
        json::register,
        money::register,
        network::register,
        keys::register,
        signer::register,
        order::register,
        builder::register,
        lines::register,
        verify::register,
        results::register,
        metering::register,
    ];
    parts.iter().try_for_each(|register| register(module))?;
    // Not all of these names are public. `vorq_fast` lists those that are.
    module.delattr("__all__")
}
