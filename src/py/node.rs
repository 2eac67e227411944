//! A Python value as a `Node`. No Python code runs during a walk, so the value holds still.
#![allow(unsafe_code)]

mod foreign;
mod hold;
mod plain;
mod scalar;

use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};

pub use self::foreign::name_type;
use self::hold::Hold;
pub use self::plain::snapshot;
use super::call::{carry, guarded};
use crate::error::Result;
use crate::json::{Gap, Node, View, outline, room};
use crate::kernels::prefetch;

/// A node that holds its own reference, and so may outlive a walk. Reading it can run Python code.
#[derive(Clone)]
pub struct Object<'py>(pub Bound<'py, PyAny>);

impl<'py> Object<'py> {
    /// The value itself, or what the methods of a container's subclass say that it holds.
    fn contents(&self) -> Bound<'py, PyAny> {
        let copy = plain::is_subclass(&self.0).then(|| plain::shallow(&self.0).ok()?);
        copy.flatten().unwrap_or_else(|| self.0.clone())
    }
}

impl Node for Object<'_> {
    fn view(&self) -> View<'_> {
        container(&self.contents()).unwrap_or_else(|| {
            let _hold = self.0.is_instance_of::<PyString>().then(|| Hold::new(self.0.py()));
            // SAFETY: a string is held still.
            unsafe { scalar::view(&self.0, || ()) }
        })
    }

    fn items(&self) -> impl Iterator<Item = Self> {
        walk(&self.contents(), |node| room::collect(node.items().map(Still::keep))).into_iter()
    }

    fn entries(&self) -> impl Iterator<Item = (Self, Self)> {
        walk(&self.contents(), |node| {
            room::collect(node.entries().map(|(key, value)| (key.keep(), value.keep())))
        })
        .into_iter()
    }

    fn identity(&self) -> Option<usize> {
        Some(self.0.as_ptr().addr())
    }
}

/// A node that borrows its reference from its parent, which saves counting it.
#[derive(Clone, Copy)]
pub struct Still<'a, 'py>(Borrowed<'a, 'py, PyAny>);

/// Whether the current walk met a subclass of a container. The GIL allows one walk at a time.
static MET_SUBCLASS: AtomicBool = AtomicBool::new(false);

/// Lends `root` as a node. `work` must neither run Python code nor detach.
///
/// What a subclass of `dict`, `list` or `tuple` holds is for its methods to say, and a walk cannot
/// call them. So if `work` meets one, it runs again on a copy of the value in plain containers.
pub fn read<'py, T>(
    root: &Bound<'py, PyAny>,
    work: impl Fn(&Still<'_, 'py>) -> Result<T>,
) -> Result<T> {
    guarded(|| {
        let first = walk(root, |node| {
            MET_SUBCLASS.store(false, Relaxed);
            Some(work(node)).filter(|_| !MET_SUBCLASS.load(Relaxed))
        });
        match first {
            Some(outcome) => outcome.map_err(|error| name_type(root, error)),
            None => {
                let copy = snapshot(root).map_err(carry)?;
                walk(&copy, &work).map_err(|error| name_type(&copy, error))
            }
        }
    })
}

fn walk<'py, T>(root: &Bound<'py, PyAny>, work: impl FnOnce(&Still<'_, 'py>) -> T) -> T {
    let _hold = Hold::new(root.py());
    work(&Still(root.as_borrowed()))
}

#[inline(always)]
fn container(object: &Bound<'_, PyAny>) -> Option<View<'static>> {
    if object.is_exact_instance_of::<PyDict>() {
        return Some(View::Object);
    }
    let array = object.is_exact_instance_of::<PyList>() || object.is_exact_instance_of::<PyTuple>();
    array.then_some(View::Array)
}

impl<'py> Still<'_, 'py> {
    fn keep(self) -> Object<'py> {
        Object(self.0.to_owned())
    }

    /// # Safety
    /// `child` is an item, key or value of this node.
    #[inline(always)]
    unsafe fn child(self, child: *mut ffi::PyObject) -> Self {
        // SAFETY: the parent holds a reference for as long as the walk lasts, which the lifetime
        // of a `Still` cannot exceed.
        Self(unsafe { Borrowed::from_ptr(self.0.py(), child) })
    }

    fn note_subclass(self) {
        if plain::is_subclass(&self.0) {
            MET_SUBCLASS.store(true, Relaxed);
        }
    }
}

impl Node for Still<'_, '_> {
    #[inline(always)]
    fn view(&self) -> View<'_> {
        match container(&self.0) {
            Some(view) => view,
            // SAFETY: a `Still` lives only in a walk.
            None => unsafe { scalar::view(&self.0, || self.note_subclass()) },
        }
    }

    #[inline(always)]
    fn items(&self) -> impl Iterator<Item = Self> {
        let (len, get): (_, unsafe extern "C" fn(_, _) -> _) =
            if let Ok(list) = self.0.cast_exact::<PyList>() {
                (list.len(), ffi::PyList_GetItem)
            } else {
                self.note_subclass();
                (self.0.cast_exact::<PyTuple>().map_or(0, |all| all.len()), ffi::PyTuple_GetItem)
            };
        let this = *self;
        // SAFETY: `get` fits the type, and the length cannot change during a walk.
        (0..len as isize).map(move |index| unsafe { this.child(get(this.0.as_ptr(), index)) })
    }

    #[inline(always)]
    fn entries(&self) -> impl Iterator<Item = (Self, Self)> {
        let mut left = match self.0.cast_exact::<PyDict>() {
            Ok(dict) => dict.len(),
            Err(_) => {
                self.note_subclass();
                0
            }
        };
        let (this, mut place) = (*self, 0);
        std::iter::from_fn(move || {
            let (mut key, mut value) = (null_mut(), null_mut());
            // SAFETY: the call is given a dict, and says 1 only with one of its entries.
            unsafe {
                (left > 0
                    && ffi::PyDict_Next(this.0.as_ptr(), &mut place, &mut key, &mut value) == 1)
                    .then(|| {
                        left -= 1;
                        // The value is not needed until the keys are sorted.
                        prefetch::<3>(value.cast());
                        (this.child(key), this.child(value))
                    })
            }
        })
    }

    #[inline(always)]
    fn borrowed_text(&self) -> Option<&str> {
        let exact = self.0.is_exact_instance_of::<PyString>();
        // SAFETY: the type was just checked, and a `Still` lives only in a walk.
        exact.then(|| unsafe { scalar::utf8(&self.0) })?
    }

    fn identity(&self) -> Option<usize> {
        Some(self.0.as_ptr().addr())
    }

    fn is_string(&self) -> bool {
        self.0.is_instance_of::<PyString>()
    }

    fn is_null(&self) -> bool {
        self.0.is_none()
    }
}

/// The UTF-8 of a string, which the string does not keep. `None` if it has lone surrogates.
pub fn encode<'py>(text: &Bound<'py, PyString>) -> Result<Option<Bound<'py, PyBytes>>> {
    let encoded = walk(text, |_| text.encode_utf8());
    match encoded {
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyMemoryError>(text.py()) => {
            Err(carry(error))
        }
        _ => Ok(encoded.ok()),
    }
}

/// An outline with its strings, unless one of them needs an escape.
pub fn filled<'py>(
    py: Python<'py>,
    outline: &[u8],
    gaps: &[Gap<Still<'_, 'py>>],
) -> Option<Bound<'py, PyBytes>> {
    let size = outline::filled_size(outline, gaps);
    // SAFETY: given no source, the call makes new `bytes` with `size` unwritten bytes that nothing
    // else can see. They are returned only once `fill` has written them all.
    unsafe {
        let bytes = scalar::made(py, ffi::PyBytes_FromStringAndSize(null(), size as isize));
        let start = ffi::PyBytes_AsString(bytes.as_ptr()).cast();
        outline::fill(outline, gaps, std::slice::from_raw_parts_mut(start, size))?;
        Some(bytes.cast_into_unchecked())
    }
}
