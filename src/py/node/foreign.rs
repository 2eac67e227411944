//! Adds its type to the refusal of a value that has no JSON form, whichever rule refused it.

use pyo3::prelude::*;

use super::{Object, Still, walk};
use crate::error::{Code, Error};
use crate::json::{Flaw, Node, View, room};
use crate::py::args::Any;

/// `error`'s path starts at `root`.
#[cold]
pub fn name_type(root: &Any<'_>, error: Error) -> Error {
    let found = walk(root, |root| foreign_on(*root, error.path().unwrap_or_default()));
    match found.and_then(|found| found.0.get_type().fully_qualified_name().ok()) {
        Some(name) => error.noting(format_args!("its type is {name}")),
        None => error,
    }
}

/// The first value on `path` that has no JSON form. A step of `*` can stand for several keys.
fn foreign_on<'py>(root: Still<'_, 'py>, path: &str) -> Option<Object<'py>> {
    let (mut reached, mut steps) = (vec![root], path.split(['.', '[']).filter(|s| !s.is_empty()));
    loop {
        let foreign = |node: &&Still| matches!(node.view(), View::Flawed(Flaw::Type));
        if let Some(node) = reached.iter().find(foreign) {
            return Some(node.keep());
        }
        let step = steps.next()?;
        let index = step.strip_suffix(']').and_then(|index| index.parse().ok());
        reached = room::collect(reached.iter().flat_map(|node| {
            let members = node.entries().filter(|(key, _)| shows_as(key, step));
            index.and_then(|index| node.items().nth(index)).into_iter().chain(members.map(|m| m.1))
        }));
        reached.sort_unstable_by_key(Node::identity);
        reached.dedup_by_key(|node| node.identity());
    }
}

fn shows_as(key: &Still, step: &str) -> bool {
    match key.view() {
        View::Str(key) if step == "*" => {
            Error::new(Code::Internal, "").at(&key).path() == Some("*")
        }
        View::Str(key) => key == step,
        View::Int(key) => step.parse() == Ok(key),
        _ => false,
    }
}
