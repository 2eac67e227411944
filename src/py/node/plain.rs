//! Copies a value into plain dicts and lists, asking subclasses what they hold as `json.dumps` does.

use std::collections::{HashMap, VecDeque};

use pyo3::exceptions::{PyException, PyMemoryError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use super::container;
use crate::json::MAX_DEPTH;
use crate::py::args::Any;

/// A subclass could make new levels for ever, so one below this level, where any request is too
/// deep, is left as it is. A walk does not look into it.
const LEVELS: usize = MAX_DEPTH + 2;

pub fn is_subclass(value: &Any<'_>) -> bool {
    container(value).is_none()
        && (value.is_instance_of::<PyDict>()
            || value.is_instance_of::<PyList>()
            || value.is_instance_of::<PyTuple>())
}

/// A new dict or list of what a container holds. `None` for anything else, and for a subclass whose
/// methods fail or leave its contents in doubt.
pub fn shallow<'py>(value: &Any<'py>) -> PyResult<Option<Any<'py>>> {
    let py = value.py();
    let list = |items: &Any<'py>| py.get_type::<PyList>().call1((items,));
    let copy = || match value.cast::<PyDict>() {
        Ok(dict) if !is_subclass(value) => Ok(Some(dict.copy()?.into_any())),
        Ok(dict) => {
            let stores_nothing = dict.is_empty();
            let pairs = list(&dict.call_method0("items")?)?;
            let copy = PyDict::from_sequence(&pairs)?;
            // `json.dumps` would write a repeated key twice, and `{}` if nothing is stored.
            let certain = copy.len() == pairs.len()? && (copy.is_empty() || !stores_nothing);
            Ok(certain.then(|| copy.into_any()))
        }
        Err(_) if container(value).is_some() || is_subclass(value) => list(value).map(Some),
        Err(_) => Ok(None),
    };
    copy().or_else(|error: PyErr| {
        let its_own =
            error.is_instance_of::<PyException>(py) && !error.is_instance_of::<PyMemoryError>(py);
        if its_own && is_subclass(value) { Ok(None) } else { Err(error) }
    })
}

/// A copy that shares no container with `value`. Repeated parts and cycles keep their shape.
pub fn snapshot<'py>(value: &Any<'py>) -> PyResult<Any<'py>> {
    let mut copier = Copier::default();
    let root = copier.copy(value, 1)?.unwrap_or_else(|| value.clone());
    while let Some((copy, level)) = copier.unfinished.pop_front() {
        value.py().check_signals()?;
        if let Ok(dict) = copy.cast::<PyDict>() {
            // Only values are replaced, which a dict allows while it is iterated.
            for (key, held) in dict {
                copier.copy(&held, level + 1)?.map(|held| dict.set_item(key, held)).transpose()?;
            }
        } else {
            let list = copy.cast::<PyList>()?;
            for (at, held) in list.iter().enumerate() {
                copier.copy(&held, level + 1)?.map(|held| list.set_item(at, held)).transpose()?;
            }
        }
    }
    Ok(root)
}

#[derive(Default)]
struct Copier<'py> {
    /// Each original and its copy, by the original's address, which it keeps from being reused.
    made: HashMap<usize, (Any<'py>, Any<'py>)>,
    /// Copies that still hold the originals' containers, each with its level.
    unfinished: VecDeque<(Any<'py>, usize)>,
}

impl<'py> Copier<'py> {
    fn copy(&mut self, value: &Any<'py>, level: usize) -> PyResult<Option<Any<'py>>> {
        if container(value).is_none() && (level > LEVELS || !is_subclass(value)) {
            return Ok(None);
        }
        let address = value.as_ptr().addr();
        if let Some((_, copy)) = self.made.get(&address) {
            return Ok(Some(copy.clone()));
        }
        let Some(copy) = shallow(value)? else { return Ok(None) };
        let room = self.made.try_reserve(1).and(self.unfinished.try_reserve(1));
        room.map_err(|_| PyMemoryError::new_err(()))?;
        self.made.insert(address, (value.clone(), copy.clone()));
        self.unfinished.push_back((copy.clone(), level));
        Ok(Some(copy))
    }
}
