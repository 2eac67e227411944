//! Decides whether a result can be trusted, and opens many sealed ones together.
//!
//! Whoever stores a result can replace it. Only the seal shows that it came from someone who read
//! the order, and only the stamp inside the seal shows which order.

use super::{Kind, Reading, content, sealed};
use crate::crypto::keccak::Hash;
use crate::crypto::sealed_box;
use crate::crypto::x25519::SecretKey;
use crate::error::{Code, Error, Result};
use crate::json::{self, Document, Node, Tape};

/// A shorter result is soon parsed again, and most are only asked for their text.
const WORTH_A_TAPE: usize = 2048;

/// A result whose outer object has been read.
pub enum Arrival {
    Clear(Delivery),
    Sealed { boxed: Vec<u8>, job_id: Option<Hash> },
}

pub struct Delivery {
    pub reading: Reading,
    /// The JSON text that was in the box, if the result was sealed.
    pub opened: Option<Vec<u8>>,
    /// A text result's text, taken while its JSON was parsed, so that it need not be parsed again.
    pub text: Option<String>,
    /// That of `opened`, if that is long.
    pub tape: Option<Tape>,
}

impl Delivery {
    fn new(reading: Reading, output: &impl Node) -> Self {
        let parsed_text = output.identity().is_none() && matches!(reading.kind, Kind::Text { .. });
        Self {
            reading,
            opened: None,
            tape: None,
            text: parsed_text.then(|| content::text(output)).flatten(),
        }
    }
}

impl Arrival {
    /// A reader that has a key takes only sealed results, and one that has none only clear ones.
    pub fn read(output: &impl Node, has_key: bool, job_id: Option<Hash>) -> Result<Self> {
        json::require_at_most(output, json::MAX_TEXT)?;
        match sealed::ciphertext(output)? {
            Some(boxed) if has_key => Ok(Self::Sealed { boxed, job_id }),
            Some(_) => Err(sealed::key_required()),
            None if has_key => {
                // A row or an error message that was passed by mistake is named as that.
                Reading::new(output, None)?;
                let reason = "the result is not sealed, so anyone could have written it";
                Err(Error::new(Code::NotSealed, reason).at("enc"))
            }
            None => Ok(Self::Clear(Delivery::new(Reading::new(output, job_id.as_ref())?, output))),
        }
    }

    pub fn parse(text: &[u8], has_key: bool, job_id: Option<Hash>) -> Result<Self> {
        Self::read(&loadable(text)?.root(), has_key, job_id)
    }

    /// The bytes that are still to be worked on.
    pub fn size(&self) -> usize {
        match self {
            Self::Clear(_) => 0,
            Self::Sealed { boxed, .. } => boxed.len(),
        }
    }
}

/// Gives each result its own outcome.
pub fn open_many(
    mut arrivals: Vec<Result<Arrival>>,
    key: Option<&SecretKey>,
) -> Result<Vec<Result<Delivery>>> {
    let boxes = arrivals.iter_mut().filter_map(|arrival| match arrival {
        Ok(Arrival::Sealed { boxed, .. }) => Some(&mut boxed[..]),
        _ => None,
    });
    let opened = key.map(|key| sealed_box::open_many(key, &mut boxes.collect::<Vec<_>>()));
    let mut opened = opened.transpose()?.into_iter().flatten();
    let deliver = |arrival| match arrival? {
        Arrival::Clear(delivery) => Ok(delivery),
        Arrival::Sealed { boxed, job_id } => {
            let json = sealed::contents(boxed, opened.next() == Some(true))?;
            let document = loadable(&json)?;
            let output = document.root();
            let delivery = Delivery::new(Reading::stamped(&output, job_id.as_ref())?, &output);
            let tape = (json.len() >= WORTH_A_TAPE).then(|| document.into_tape());
            Ok(Delivery { opened: Some(json), tape, ..delivery })
        }
    };
    Ok(arrivals.into_iter().map(deliver).collect())
}

/// Content becomes Python objects only when asked for, and that must not be able to fail.
fn loadable(text: &[u8]) -> Result<Document<'_>> {
    let document = Document::parse(text)?;
    document.require_loadable().map(|()| document)
}
