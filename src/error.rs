//! A refusal: a stable code, the path of the field at fault, and a sentence that quotes no input.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// The code is one of those that `docs/api.md` lists; programs match on it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Parts>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    code: &'static str,
    path: String,
    reason: String,
}

/// Longer keys are left out of paths, since they are more likely prose or a secret than a name.
const LONGEST_NAME: usize = 48;

impl Error {
    #[cold]
    pub fn new(code: &'static str, reason: impl Into<String>) -> Self {
        Self(Box::new(Parts { code, path: String::new(), reason: reason.into() }))
    }

    /// A field or argument that holds the wrong kind of value.
    #[cold]
    pub fn field(name: &str, reason: impl Into<String>) -> Self {
        Self::new("invalid_field", reason).at(name)
    }

    /// Places the error under an object's key. A key that is not a plain name shows as `*`,
    /// because keys can hold a prompt's text or terminal escapes.
    #[cold]
    pub fn at(self, key: &str) -> Self {
        let plain = (1..=LONGEST_NAME).contains(&key.len())
            && key.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-$".contains(&b));
        self.under(if plain { key } else { "*" })
    }

    /// Places the error under an array's index.
    #[cold]
    pub fn at_index(self, index: usize) -> Self {
        self.under(&format!("[{index}]"))
    }

    fn under(mut self, step: &str) -> Self {
        let rest = &self.0.path;
        let dot = if rest.is_empty() || rest.starts_with('[') { "" } else { "." };
        self.0.path = format!("{step}{dot}{rest}");
        self
    }

    pub fn code(&self) -> &'static str {
        self.0.code
    }

    pub fn path(&self) -> Option<&str> {
        Some(self.0.path.as_str()).filter(|path| !path.is_empty())
    }

    pub fn reason(&self) -> &str {
        &self.0.reason
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path() {
            Some(path) => write!(f, "{path}: {}", self.reason()),
            None => f.write_str(self.reason()),
        }
    }
}

impl std::error::Error for Error {}
