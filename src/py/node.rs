//! A Python value as a `Node`, which holds still while it is walked.
//!
//! With the GIL, no Python code runs during a walk, on this thread or another. Without it, the walk
//! is of a copy whose containers no other thread has.
#![allow(unsafe_code)]

mod foreign;
mod layout;
mod load;
mod plain;
mod scalar;

use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use self::foreign::name_type;
pub use self::layout::check as check_layout;
pub use self::load::{load, string};
pub use self::plain::snapshot;
use super::call::{carry, guarded};
use crate::error::Result;
use crate::json::{Gap, Glance, Node, View, outline, room};
use crate::kernels::prefetch;

/// Whether other threads run during a walk.
const FREE_THREADED: bool = cfg!(Py_GIL_DISABLED);

/// A node that holds its own reference, and so may outlive a walk. Reading it can run Python code.
#[derive(Clone)]
pub struct Object<'py>(pub Bound<'py, PyAny>);

impl<'py> Object<'py> {
    /// The value, or a copy: of a container that another thread could change, or of what the
    /// methods of a container's subclass say that it holds.
    fn contents(&self) -> Bound<'py, PyAny> {
        if container(&self.0).is_some() && FREE_THREADED {
            return plain::shallow(&self.0).ok().flatten().unwrap_or_else(|| room::exhausted());
        }
        let copy = plain::is_subclass(&self.0).then(|| plain::shallow(&self.0).ok()?);
        copy.flatten().unwrap_or_else(|| self.0.clone())
    }
}

impl Node for Object<'_> {
    fn view(&self) -> View<'_> {
        container(&self.0)
            .or_else(|| container(&self.contents()))
            .unwrap_or_else(|| scalar::view(&self.0, || ()))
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

/// Whether the current walk met a subclass of a container. The GIL allows one walk at a time, and
/// without it this is not used.
static MET_SUBCLASS: AtomicBool = AtomicBool::new(false);

/// Lends `root` as a node. `work` must neither run Python code nor detach.
///
/// What a subclass of `dict`, `list` or `tuple` holds is for its methods to say, and a walk cannot
/// call them. So if `work` meets one, it runs again on a copy of the value in plain containers.
#[inline]
pub fn read<'py, T>(
    root: &Bound<'py, PyAny>,
    work: impl Fn(&Still<'_, 'py>) -> Result<T>,
) -> Result<T> {
    guarded(|| {
        if !FREE_THREADED {
            MET_SUBCLASS.store(false, Relaxed);
            let outcome = walk(root, &work);
            if !MET_SUBCLASS.load(Relaxed) {
                return outcome.map_err(|error| name_type(root, error));
            }
        }
        let copy = snapshot(root).map_err(carry)?;
        walk(&copy, &work).map_err(|error| name_type(&copy, error))
    })
}

/// Without the GIL, `root` must be a copy as deep as `work` reads.
#[inline(always)]
fn walk<'py, T>(root: &Bound<'py, PyAny>, work: impl FnOnce(&Still<'_, 'py>) -> T) -> T {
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
        // SAFETY: the parent holds a reference, which is not null, for as long as the walk lasts, which the lifetime
        // of a `Still` cannot exceed.
        Self(unsafe { Borrowed::from_ptr_or_opt(self.0.py(), child).unwrap_unchecked() })
    }

    fn note_subclass(self) {
        if !FREE_THREADED && plain::is_subclass(&self.0) {
            MET_SUBCLASS.store(true, Relaxed);
        }
    }
}

/// # Safety
/// `dict` is a `dict`.
#[inline(never)]
unsafe fn next_entry(dict: *mut ffi::PyObject, place: &mut isize) -> [*mut ffi::PyObject; 2] {
    let (mut key, mut value) = (null_mut(), null_mut());
    // SAFETY: as the caller promises. The call says 1 only with one of the entries.
    assert!(unsafe { ffi::PyDict_Next(dict, place, &mut key, &mut value) } == 1);
    [key, value]
}

impl Node for Still<'_, '_> {
    const DISTINCT_KEYS: bool = true;

    #[inline]
    fn view(&self) -> View<'_> {
        container(&self.0).unwrap_or_else(|| scalar::view(&self.0, || self.note_subclass()))
    }

    #[inline(always)]
    fn glance(&self) -> Glance<'_> {
        let (object, pointer) = (&self.0, self.0.as_ptr());
        if object.is_exact_instance_of::<PyInt>() {
            // SAFETY: the type was just checked.
            unsafe { layout::int(pointer) }.map_or(Glance::Other, Glance::Int)
        } else if object.is_exact_instance_of::<PyString>() {
            self.borrowed_text().map_or(Glance::Other, Glance::Text)
        } else if object.is_exact_instance_of::<PyFloat>() {
            // SAFETY: the type was just checked.
            Glance::Float(unsafe { ffi::PyFloat_AS_DOUBLE(pointer) })
        } else if object.is_exact_instance_of::<PyDict>() {
            Glance::Object
        } else if object.is_exact_instance_of::<PyList>() {
            Glance::Array
        } else {
            // Counted, so that no branch depends on which of the three it is.
            let is = |flag| u8::from(pointer == PyBool::new(object.py(), flag).as_ptr());
            match is(false) + 2 * is(true) + 3 * u8::from(object.is_none()) {
                0 => Glance::Other,
                found => Glance::literal(found - 1),
            }
        }
    }

    #[inline(always)]
    fn items(&self) -> impl Iterator<Item = Self> {
        let (this, pointer) = (*self, self.0.as_ptr());
        // SAFETY: the type is checked, and the items cannot change or move during a walk. An empty
        // list has no array, and its null is not read.
        unsafe {
            let (items, len) = if self.0.is_exact_instance_of::<PyList>() {
                ((*pointer.cast::<ffi::PyListObject>()).ob_item, ffi::PyList_GET_SIZE(pointer))
            } else if self.0.is_exact_instance_of::<PyTuple>() {
                let items = &raw mut (*pointer.cast::<ffi::PyTupleObject>()).ob_item;
                (items.cast(), ffi::PyTuple_GET_SIZE(pointer))
            } else {
                self.note_subclass();
                (null_mut(), 0)
            };
            (0..len).map(move |index| this.child(*items.offset(index)))
        }
    }

    #[inline(always)]
    fn entries(&self) -> impl Iterator<Item = (Self, Self)> {
        let (in_place, len) = match self.0.cast_exact::<PyDict>() {
            // SAFETY: this is a dict, and it holds still during a walk.
            Ok(dict) => (unsafe { layout::entries(dict.as_ptr()) }, dict.len()),
            Err(_) => {
                self.note_subclass();
                (None, 0)
            }
        };
        let (this, mut place) = (*self, 0);
        (0..len).map(
            #[inline(always)]
            move |index| {
                // SAFETY: either way this is one of the dict's entries.
                unsafe {
                    let [key, value] = match in_place {
                        Some(entries) => entries[index],
                        None => next_entry(this.0.as_ptr(), &mut place),
                    };
                    // The value is not needed until the keys are sorted.
                    prefetch::<2>(value.cast());
                    (this.child(key), this.child(value))
                }
            },
        )
    }

    #[inline(always)]
    fn borrowed_text(&self) -> Option<&str> {
        scalar::utf8(Bound::cast_exact(&self.0).ok()?)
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
    (!scalar::has_surrogates(text)).then(|| text.encode_utf8().map_err(carry)).transpose()
}

/// An outline with its strings, unless one of them needs an escape.
#[inline]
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
        let start = ffi::PyBytes_AS_STRING(bytes.as_ptr()).cast_mut().cast();
        outline::fill(outline, gaps, std::slice::from_raw_parts_mut(start, size))?;
        Some(bytes.cast_into_unchecked())
    }
}
