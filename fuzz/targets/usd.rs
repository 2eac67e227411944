//! USD text. The first byte picks the token's decimals.
#![no_main]

use vorq_fast::money::{Amount, usd};
use vorq_fast_fuzz::accepted;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((first, text)) = data.split_first() else { return };
    let (decimals, text) = (first % (usd::MAX_DECIMALS + 1), String::from_utf8_lossy(text));
    let Some(atomic) = accepted(usd::parse(&text, decimals)) else { return };

    // Nothing was rounded, and the text is the only spelling but for trailing zeros.
    let written = usd::format(Amount::from(atomic), decimals);
    assert_eq!(usd::trim(&text).unwrap(), written);
    assert_eq!(usd::parse(&written, decimals), Ok(atomic));
    if decimals < usd::MAX_DECIMALS {
        assert_eq!(usd::parse(&text, decimals + 1).ok(), atomic.checked_mul(10));
    }
});
