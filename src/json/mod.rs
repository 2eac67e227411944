//! JSON: one view of Python values and parsed text, and the canonical form of either.

mod document;
pub mod field;
mod framed;
mod key_order;
pub mod key_text;
mod members;
mod node;
mod number;
pub mod outline;
pub mod room;
mod sink;
mod size;
mod writer;

pub use document::{Document, Tape, Value};
pub use framed::{Framed, decode_base64};
pub use key_order::KeyOrder;
pub use members::Members;
pub use node::{Flaw, Glance, Node, View, Without, mend};
pub use outline::Gap;
pub use sink::{Length, Piece, Sink, keep, with_scratch};
pub use size::require_at_most;
pub use writer::{write, write_in, write_outline, write_watching};

/// The most bytes of canonical JSON in a request: its order still fits a batch file.
pub const MAX_BYTES: usize = 140 << 20;

/// The most bytes of JSON text. `\uXXXX` escapes make it up to three times its canonical form.
pub const MAX_TEXT: usize = 3 * MAX_BYTES;

/// The most levels of arrays and objects in a request.
pub const MAX_DEPTH: usize = 256;

/// The most digits in an integer, as in Python.
pub const MAX_DIGITS: usize = 4300;
