//! The file of a reference. The first byte picks its type.
#![no_main]

use vorq_fast::error::Code;
use vorq_fast::json::Framed;
use vorq_fast::rules::Rules;
use vorq_fast::units::Shape;
use vorq_fast_fuzz::opening::{open, seal, unchecked};
use vorq_fast_fuzz::{CLIENTS, PROVIDER, accepted, bytes_of};

const TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/webp", "video/mp4"];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, file @ [_, ..])) = data.split_first() else { return };
    let media_type = TYPES[usize::from(choice % 4)];
    let opens_as = |side: u32| {
        let asset = bytes_of(Framed::new(file.to_vec(), |asset| {
            asset.int("width", side).int("height", side).int("duration_secs", 5_u32);
            asset.text("media_type", media_type).gap("b64")
        }));
        let (key, asset) = (&media_type[..5], String::from_utf8(asset).unwrap());
        let owner = &CLIENTS[0].signer.account().checksummed;
        let result_key = const_hex::encode(PROVIDER.public().bytes());
        let envelope = format!(
            r#"{{"v":"vorq-env-v1","owner":"{owner}","result_key":"{result_key}",
                "input":{{"width":8,"{key}":{asset}}}}}"#
        );
        let opened =
            open(unchecked(seal(envelope.as_bytes()), u32::MAX), Rules::V031, Shape::Image);
        assert!(opened.as_ref().err().is_none_or(|error| error.code() == Code::ReferenceMismatch));
        accepted(opened).is_some()
    };
    assert!(opens_as(2000) || !opens_as(40));
});
