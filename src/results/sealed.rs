//! A result in a sealed box to the client's result key.

use crate::crypto::keccak::Hash;
use crate::crypto::random_secret;
use crate::crypto::sealed_box::{self, OVERHEAD, Parcel};
use crate::crypto::x25519::{PublicKey, SecretKey};
use crate::error::{Code, Error, Result};
use crate::json::field::members;
use crate::json::{self, Framed, Members, Node, Sink, Without, decode_base64};

const FORMAT: &str = "vorq-sealed-v1";

/// A result's canonical JSON with the provider's stamp, and room for the box around it.
pub struct Stamped(Vec<u8>);

impl Stamped {
    pub fn new(output: &impl Node, job_id: &Hash, custom_id: Option<&str>) -> Result<Self> {
        output.require_object("a result")?;
        let mut out = vec![0; OVERHEAD];
        let empty = json::write(&mut out, &Without(output.clone(), &["vorq"]))? == "{}".len();
        out.pop();
        out.raw(if empty { b"\"vorq\":" } else { b",\"vorq\":" });
        let mut stamp = Members::open(&mut out);
        if let Some(custom_id) = custom_id {
            stamp.text("custom_id", custom_id);
        }
        stamp.hex("job_id", job_id).close();
        out.raw(b"}");
        Ok(Self(out))
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn seal(self, result_key: PublicKey) -> Result<Framed> {
        let boxed = seal_box(self.0, result_key)?;
        Ok(Framed::new(boxed, |sealed| sealed.text("enc", FORMAT).gap("ciphertext")))
    }
}

/// Seals the message that follows `OVERHEAD` bytes of room.
pub fn seal_box(mut boxed: Vec<u8>, key: PublicKey) -> Result<Vec<u8>> {
    let parcel = Parcel { to: &key, one_time_secret: &*random_secret()?, boxed: &mut boxed };
    sealed_box::seal_all(&mut [parcel])?;
    Ok(boxed)
}

/// The box in a sealed result, or `None` for a result in the clear.
pub fn ciphertext(output: &impl Node) -> Result<Option<Vec<u8>>> {
    output.require_object("a result")?;
    let [format, ciphertext] = members(output, ["enc", "ciphertext"]);
    match format.value {
        Some(name) if name.is_text(FORMAT) => decode_base64(&ciphertext).map(Some),
        Some(_) if ciphertext.given().is_some() => {
            Err(Error::new(Code::BadVersion, format!("only {FORMAT} can be opened"))
                .at(format.name))
        }
        _ => Ok(None),
    }
}

/// The message in one box.
pub fn open(mut boxed: Vec<u8>, key: Option<&SecretKey>) -> Result<Vec<u8>> {
    let opened = sealed_box::open(key.ok_or_else(key_required)?, &mut boxed).is_some();
    contents(boxed, opened)
}

/// The message in a box, if it has been `opened` in place.
pub(super) fn contents(mut boxed: Vec<u8>, opened: bool) -> Result<Vec<u8>> {
    if !opened {
        return Err(Error::new(Code::DecryptFailed, "does not open with this key").at("ciphertext"));
    }
    boxed.drain(..OVERHEAD);
    Ok(boxed)
}

pub(super) fn key_required() -> Error {
    Error::new(Code::KeyRequired, "the result is sealed: pass key=signer.result_key").at("key")
}
