//! What every value class shares: equality, hashing, pickling and `repr`, all from its fields.

mod bytes;

use pyo3::prelude::*;
use pyo3::types::{PyInt, PyTuple};
use pyo3::{IntoPyObjectExt, PyClass};

pub use self::bytes::bytes;
use super::args::{Any, field};
use crate::money::Amount;

/// A frozen value. A subclass names its fields in `__match_args__`, in its constructor's order, or
/// else has a `__reduce__` of its own.
#[pyclass(subclass, frozen, module = "vorq_fast._core")]
pub struct Value;

pub type New<T> = PyClassInitializer<T>;

pub fn new<T: PyClass<BaseType = Value>>(value: T) -> New<T> {
    PyClassInitializer::from(Value).add_subclass(value)
}

pub fn bound<T: PyClass<BaseType = Value>>(py: Python<'_>, value: T) -> PyResult<Bound<'_, T>> {
    Bound::new(py, new(value))
}

/// A class's `#[pymethods]`, which may open with a list of its `__match_args__` and one of getters:
///
/// ```text
/// methods!(
///     impl Units {
///         fields! { shape units_in }
///         getters! { |self, py|
///             /// A docstring.
///             shape: &str = self.0.shape.name();
///             units_in: u32 = self.0.units_in;
///         }
///
///         fn any_other_method(&self) {}
///     }
/// );
/// ```
macro_rules! methods {
    (impl $class:ident { fields! { $($field:ident)* } $($rest:tt)* }) => {
        $crate::py::value::methods!(impl $class {
            $($rest)*

            #[classattr]
            fn __match_args__(py: Python<'_>) -> PyResult<Bound<'_, pyo3::types::PyTuple>> {
                pyo3::types::PyTuple::new(py, [$(stringify!($field)),*])
            }
        });
    };
    (impl $class:ident {
        getters! { |$this:ident, $py:ident| $($(#[$doc:meta])* $name:ident: $type:ty = $value:expr;)* }
        $($rest:tt)*
    }) => {
        #[pymethods]
        impl $class {
            $(
                $(#[$doc])*
                #[getter]
                #[allow(unused_variables, reason = "not every getter needs `py`")]
                pub fn $name<'py>(&$this, $py: Python<'py>) -> $type {
                    $value
                }
            )*
            $($rest)*
        }
    };
    (impl $class:ident { $($rest:tt)* }) => {
        #[pymethods]
        impl $class {
            $($rest)*
        }
    };
}
pub(super) use methods;

/// Writes a file's `register`, which adds its functions and classes to the module.
macro_rules! exports {
    ($($function:ident),*; $($class:ty),*) => {
        pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
            $(module.add_function(wrap_pyfunction!($function, module)?)?;)*
            $(module.add_class::<$class>()?;)*
            Ok(())
        }
    };
}
pub(super) use exports;

/// What `__reduce__` returns for a value that `maker`, an attribute of `owner`, makes again.
pub fn remade_by<'py>(
    owner: &Any<'py>,
    maker: &str,
    args: impl IntoPyObject<'py>,
) -> PyResult<(Any<'py>, Any<'py>)> {
    Ok((owner.getattr(maker)?, args.into_bound_py_any(owner.py())?))
}

/// `Name(field=value, …)` for the named attributes.
pub fn show<S: AsRef<str>>(value: &Any<'_>, names: &[S]) -> PyResult<String> {
    let shown =
        |name: &S| Ok(format!("{}={}", name.as_ref(), value.getattr(name.as_ref())?.repr()?));
    let fields: Vec<_> = names.iter().map(shown).collect::<PyResult<_>>()?;
    Ok(format!("{}({})", value.get_type().name()?, fields.join(", ")))
}

fn field_names(value: &Any<'_>) -> PyResult<Vec<String>> {
    value.getattr("__match_args__")?.extract()
}

fn state<'py>(value: &Any<'py>) -> PyResult<Any<'py>> {
    value.call_method0("__reduce__")?.get_item(1)
}

#[pymethods]
impl Value {
    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Any<'py>, Bound<'py, PyTuple>)> {
        let fields = field_names(this)?.into_iter().map(|name| this.getattr(name));
        let fields = PyTuple::new(this.py(), fields.collect::<PyResult<Vec<_>>>()?)?;
        Ok((this.get_type().into_any(), fields))
    }

    fn __eq__(this: &Bound<'_, Self>, other: &Bound<'_, Self>) -> PyResult<bool> {
        Ok(this.get_type().is(other.get_type()) && state(this)?.eq(state(other)?)?)
    }

    fn __hash__(this: &Bound<'_, Self>) -> PyResult<isize> {
        state(this)?.hash()
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        show(this, &field_names(this)?)
    }
}

/// An atomic amount, which Python sees as an `int`.
#[derive(Clone, Copy)]
pub struct Atomic(pub Amount);

impl<'py> IntoPyObject<'py> for Atomic {
    type Target = PyAny;
    type Output = Any<'py>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Any<'py>> {
        match u64::try_from(self.0) {
            Ok(small) => small.into_bound_py_any(py),
            Err(_) => py.get_type::<PyInt>().call1((self.0.to_string(),)),
        }
    }
}

impl<'py> FromPyObject<'_, 'py> for Atomic {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(field("amount", &value).amount()?))
    }
}

pub fn hex(bytes: impl AsRef<[u8]>) -> String {
    const_hex::encode_prefixed(bytes)
}
