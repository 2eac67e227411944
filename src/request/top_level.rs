//! The top-level members that respelling reads, found in one pass over a request.

use arrayvec::ArrayVec;

use super::vocabulary::{Role, WORDS, Word, lookup};
use crate::json::Node;
use crate::json::field::Field;

/// A request has few of the `WORDS`, so looking one up among those it has costs next to nothing.
pub struct TopLevel<N> {
    found: ArrayVec<(&'static Word, N), { WORDS.len() }>,
    /// Whether it also has keys that are not among the `WORDS`.
    pub has_unknown_keys: bool,
}

impl<N: Node> TopLevel<N> {
    pub fn new() -> Self {
        Self { found: ArrayVec::new(), has_unknown_keys: false }
    }

    /// Fills the table in place, since moving it would copy all of its capacity.
    #[inline]
    pub fn read(&mut self, request: &N) {
        for (key, value) in request.entries() {
            let Some(word) = key.text().and_then(|key| lookup(&key)) else {
                self.has_unknown_keys = true;
                continue;
            };
            match self.found.iter_mut().find(|(earlier, _)| earlier.name == word.name) {
                Some((_, earlier)) => *earlier = value,
                None => self.found.push((word, value)),
            }
        }
    }

    /// The prompt, if all else is options that need no change and that hold no object.
    #[inline]
    pub fn bare_prompt(&self) -> Option<&N> {
        let is_settled = |(word, value): &&(&Word, N)| match word.role {
            Role::Option(_) if matches!(word.name, "tools" | "top_logprobs") => false,
            Role::Option(kind) => kind.fits(value) && !value.is_object(),
            Role::Ceiling => value.natural().is_some(),
            Role::Inert => !value.is_object() && !value.is_array(),
            Role::Prompt | Role::Other => false,
        };
        let mut rest = self.found.iter().filter(|member| !is_settled(member));
        let (word, prompt) = rest.next().filter(|_| !self.has_unknown_keys)?;
        (word.role == Role::Prompt && rest.next().is_none()).then_some(prompt)
    }

    /// Whether it has none of the keys that say media, or that only respelling reads.
    pub fn is_all_chat(&self) -> bool {
        self.found.iter().all(|(word, _)| word.role != Role::Other)
    }

    /// The known members, null ones too, in the request's order.
    pub fn members(&self) -> &[(&'static Word, N)] {
        &self.found
    }

    /// The value under `name`, null or not.
    #[inline]
    pub fn slot(&self, name: &str) -> Option<&N> {
        debug_assert!(lookup(name).is_some(), "{name} is not among the words");
        self.found.iter().find(|(word, _)| word.name == name).map(|(_, value)| value)
    }

    /// The value under `name`, unless it is missing or null.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&N> {
        self.slot(name).filter(|value| !value.is_null())
    }

    pub fn field(&self, name: &'static str) -> Field<'static, N> {
        Field::new(name, self.get(name).cloned())
    }

    /// Those of `names` that have a value, in that order.
    #[inline]
    pub fn given(&self, names: &[&'static str]) -> impl Iterator<Item = (&'static str, &N)> {
        names.iter().filter_map(|&name| Some((name, self.get(name)?)))
    }
}
