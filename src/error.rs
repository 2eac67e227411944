//! A refusal: a stable code, the path of the field at fault, and a sentence that quotes no input.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// What went wrong. Python's `Code` gives each its kind, and the manual its meaning.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($variant,)*
        }

        impl Code {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    InvalidField = "invalid_field",
    InvalidJson = "invalid_json",
    NotAnObject = "not_an_object",
    InvalidType = "invalid_type",
    InvalidObjectKey = "invalid_object_key",
    NotFinite = "not_finite",
    LoneSurrogate = "lone_surrogate",
    Cycle = "cycle",
    TooLarge = "too_large",
    TooDeep = "too_deep",
    LongInteger = "long_integer",
    UnsupportedRequest = "unsupported_request",
    WrongShape = "wrong_shape",
    AmbiguousRequest = "ambiguous_request",
    ReasoningBudget = "reasoning_budget",
    UnitsOverflow = "units_overflow",
    ReferenceLimit = "reference_limit",
    TooManyImages = "too_many_images",
    UnsupportedPart = "unsupported_part",
    InvalidUsd = "invalid_usd",
    CapOverflow = "cap_overflow",
    OverMaxAmount = "over_max_amount",
    NotSettled = "not_settled",
    WrongJob = "wrong_job",
    InvalidKey = "invalid_key",
    KeyRequired = "key_required",
    WrongScheme = "wrong_scheme",
    WrongNetwork = "wrong_network",
    UnknownRegistry = "unknown_registry",
    SupersededRegistry = "superseded_registry",
    WindowNotOffered = "window_not_offered",
    InvalidSignature = "invalid_signature",
    JobIdMismatch = "job_id_mismatch",
    OrderExpired = "order_expired",
    ExpiryTooFar = "expiry_too_far",
    SlaTooLong = "sla_too_long",
    EndpointMismatch = "endpoint_mismatch",
    OwnersRequired = "owners_required",
    UnknownOwner = "unknown_owner",
    TooShort = "too_short",
    BadVersion = "bad_version",
    CommitmentMismatch = "commitment_mismatch",
    ContainerRequired = "container_required",
    ContainerAmbiguous = "container_ambiguous",
    InvalidOrderSignature = "invalid_order_signature",
    InvalidPaymentSignature = "invalid_payment_signature",
    InsufficientPayment = "insufficient_payment",
    AskMismatch = "ask_mismatch",
    UnwrapFailed = "unwrap_failed",
    DecryptFailed = "decrypt_failed",
    BadEnvelope = "bad_envelope",
    UnitsInShort = "units_in_short",
    UnitsOutShort = "units_out_short",
    ReferenceMismatch = "reference_mismatch",
    NotSealed = "not_sealed",
    UnknownModel = "unknown_model",
    NoRandomness = "no_randomness",
    ArithmeticFault = "arithmetic_fault",
    OutOfMemory = "out_of_memory",
    Internal = "internal",
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Parts>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    code: Code,
    path: String,
    reason: String,
}

/// Longer keys are left out of paths, since they are more likely prose or a secret than a name.
const LONGEST_NAME: usize = 48;

impl Error {
    #[cold]
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        Self(Box::new(Parts { code, path: String::new(), reason: reason.into() }))
    }

    /// A field or argument that holds the wrong kind of value.
    #[cold]
    pub fn field(name: &str, reason: impl Into<String>) -> Self {
        Self::new(Code::InvalidField, reason).at(name)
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

    /// Adds a remark to the reason, in brackets.
    #[cold]
    pub fn noting(mut self, remark: impl fmt::Display) -> Self {
        self.0.reason = format!("{} ({remark})", self.0.reason);
        self
    }

    fn under(mut self, step: &str) -> Self {
        let rest = &self.0.path;
        let dot = if rest.is_empty() || rest.starts_with('[') { "" } else { "." };
        self.0.path = format!("{step}{dot}{rest}");
        self
    }

    pub fn code(&self) -> Code {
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
