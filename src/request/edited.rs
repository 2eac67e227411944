//! A request with some parts replaced. The parts that stay are not copied.

use std::borrow::Cow;
use std::rc::Rc;

use super::top_level::TopLevel;
use crate::error::Result;
use crate::json::{self, Glance, Node, Sink, View, room};

#[derive(Clone)]
pub enum Edited<N> {
    Kept(N),
    Null,
    True,
    Word(&'static str),
    Text(Rc<String>),
    Int(i64),
    List(Rc<Vec<Self>>),
    /// The members of an object, if there is one, with some changes.
    Object(Rc<(Option<N>, Changes<N>)>),
}

impl<N: Node> Edited<N> {
    pub fn kept(node: &N) -> Self {
        Self::Kept(node.clone())
    }

    pub fn word(text: &'static str) -> Self {
        Self::Word(text)
    }

    pub fn string(text: String) -> Self {
        Self::Text(Rc::new(text))
    }

    /// Strings as one, with `separator` between those that are not empty.
    pub fn joined(texts: impl Iterator<Item = Self>, separator: &str) -> Self {
        let mut texts = room::collect(texts);
        if texts.len() == 1 {
            return texts.remove(0);
        }
        let mut joined = Vec::new();
        for text in texts.iter().filter_map(Node::text).filter(|text| !text.is_empty()) {
            if !joined.is_empty() {
                joined.raw(separator.as_bytes());
            }
            joined.raw(text.as_bytes());
        }
        Self::string(String::from_utf8(joined).expect("only strings were joined"))
    }

    pub fn object(members: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::Null.changed(&[], members)
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(Rc::new(room::collect(items)))
    }

    /// The chat form of a tagged value: `{"type": kind, kind: inner}`.
    pub fn tagged(kind: &'static str, inner: Self) -> Self {
        Self::object([("type", Self::word(kind)), (kind, inner)])
    }

    /// An object without the keys `removed`, and with the members `added`.
    pub fn changed(
        self,
        removed: &[&'static str],
        added: impl IntoIterator<Item = (&'static str, Self)>,
    ) -> Self {
        let (base, mut changes) = match self {
            Self::Kept(node) => (Some(node), Changes::default()),
            Self::Object(object) => Rc::unwrap_or_clone(object),
            _ => (None, Changes::default()),
        };
        removed.iter().for_each(|name| changes.remove(name));
        added.into_iter().for_each(|(name, value)| changes.set(name, value));
        Self::Object(Rc::new((base, changes)))
    }

    fn original(&self) -> Option<&N> {
        if let Self::Kept(node) = self { Some(node) } else { None }
    }
}

impl<N: Node> Node for Edited<N> {
    const CAN_REPEAT: bool = N::CAN_REPEAT;
    const DISTINCT_KEYS: bool = N::DISTINCT_KEYS;

    #[inline(always)]
    fn glance(&self) -> Glance<'_> {
        self.original().map_or(Glance::Other, N::glance)
    }

    fn view(&self) -> View<'_> {
        match self {
            Self::Kept(node) => node.view(),
            Self::Null => View::Null,
            Self::True => View::Bool(true),
            Self::Word(text) => View::Str(Cow::Borrowed(text)),
            Self::Text(text) => View::Str(Cow::Borrowed(text)),
            Self::Int(number) => View::Int(*number),
            Self::List(_) => View::Array,
            Self::Object(_) => View::Object,
        }
    }

    fn items(&self) -> impl Iterator<Item = Self> {
        let made = if let Self::List(items) = self { &items[..] } else { &[] };
        self.original().into_iter().flat_map(N::items).map(Self::Kept).chain(made.iter().cloned())
    }

    fn entries(&self) -> impl Iterator<Item = (Self, Self)> {
        let (base, removed, added) = match self {
            Self::Object(object) => (object.0.as_ref(), &object.1.removed[..], &object.1.added[..]),
            _ => (self.original(), &[][..], &[][..]),
        };
        let stays = move |(key, _): &(N, N)| {
            removed.is_empty() || key.text().is_none_or(|key| !removed.contains(&&*key))
        };
        let kept = base.into_iter().flat_map(N::entries).filter(stays);
        let added = added.iter().map(|(name, value)| (Self::word(name), value.clone()));
        kept.map(|(key, value)| (Self::Kept(key), Self::Kept(value))).chain(added)
    }

    fn borrowed_text(&self) -> Option<&str> {
        match self {
            Self::Kept(node) => node.borrowed_text(),
            Self::Word(text) => Some(text),
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    fn place_in_text(&self) -> u32 {
        self.original().map_or(u32::MAX, N::place_in_text)
    }

    fn identity(&self) -> Option<usize> {
        self.original()?.identity()
    }

    fn is_string(&self) -> bool {
        self.original().map_or(matches!(self, Self::Word(_) | Self::Text(_)), N::is_string)
    }

    fn is_null(&self) -> bool {
        self.original().map_or(matches!(self, Self::Null), N::is_null)
    }
}

/// What is to change in an object. While it is empty, it allocates nothing.
#[derive(Clone)]
pub struct Changes<N> {
    /// The keys of the object's own that are hidden, those that are set anew among them.
    removed: Vec<&'static str>,
    added: Vec<(&'static str, Edited<N>)>,
}

impl<N> Default for Changes<N> {
    fn default() -> Self {
        Self { removed: Vec::new(), added: Vec::new() }
    }
}

impl<N: Node> Changes<N> {
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty()
    }

    pub fn remove(&mut self, name: &'static str) {
        self.added.retain(|(added, _)| *added != name);
        self.removed.push(name);
    }

    pub fn set(&mut self, name: &'static str, value: Edited<N>) {
        self.remove(name);
        self.added.push((name, value));
    }

    pub fn sets(&self, name: &str) -> bool {
        self.added.iter().any(|(added, _)| *added == name)
    }

    /// The top-level member `name`, as it stands after the changes so far.
    pub fn value(&self, words: &TopLevel<N>, name: &str) -> Option<Edited<N>> {
        let new = self.added.iter().find(|(added, _)| *added == name);
        new.map(|(_, value)| value.clone()).or_else(|| words.get(name).map(Edited::kept))
    }

    pub fn applied_to(self, request: &N) -> Edited<N> {
        Edited::Object(Rc::new((Some(request.clone()), self)))
    }
}

/// Respells each item of a list, and allocates only if one of them changes.
pub fn each<N: Node>(
    list: &N,
    respell: impl Fn(&N) -> Result<Option<Edited<N>>>,
) -> Result<Option<Edited<N>>> {
    let mut done = None;
    for (index, item) in list.items().enumerate() {
        let new = respell(&item).map_err(|error| error.at_index(index))?;
        if new.is_some() || done.is_some() {
            let earlier = || room::collect(list.items().take(index).map(Edited::Kept));
            room::push(done.get_or_insert_with(earlier), new.unwrap_or(Edited::Kept(item)));
        }
    }
    Ok(done.map(Edited::list))
}

/// Whether two values have the same canonical JSON.
pub fn same<N: Node>(one: &Edited<N>, other: &Edited<N>) -> Result<bool> {
    let (mut first, mut second) = (Vec::new(), Vec::new());
    json::write(&mut first, one)?;
    json::write(&mut second, other)?;
    Ok(first == second)
}
