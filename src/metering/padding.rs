//! Cuts long runs of white space and invisible characters, which a requester cannot see.

use std::borrow::Cow;

use crate::json::room;

/// A longer run counts as this many characters.
const LONGEST_RUN: usize = 64;

/// A run that is too long has a multiple of this many bytes in its first half.
const STRIDE: usize = LONGEST_RUN / 2;

/// White space, controls, Unicode's default-ignorable characters, and the blank braille cell.
fn is_blank(character: char) -> bool {
    matches!(
        u32::from(character),
        0..=0x20
            | 0x7f..=0xa0
            | 0xad
            | 0x34f
            | 0x61c
            | 0x115f..=0x1160
            | 0x1680
            | 0x17b4..=0x17b5
            | 0x180b..=0x180f
            | 0x2000..=0x200f
            | 0x2028..=0x202f
            | 0x205f..=0x206f
            | 0x2800
            | 0x3000
            | 0x3164
            | 0xfe00..=0xfe0f
            | 0xfeff
            | 0xffa0
            | 0xfff0..=0xfffb
            | 0x13430..=0x1343f
            | 0x1bca0..=0x1bca3
            | 0x1d173..=0x1d17a
            | 0xe0000..=0xe0fff
    )
}

/// Follows a run from one string into the next, so that cutting padding into parts gains nothing.
#[derive(Default)]
pub struct Trimmer {
    run: usize,
}

impl Trimmer {
    pub fn trim<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        let blanks = |text: &str| text.chars().take_while(|&c| is_blank(c)).take(STRIDE).count();
        // Most samples are ruled out by a visible ASCII character among their next two.
        let may_be_blank =
            |&at: &usize| !text.as_bytes()[at..].iter().take(2).any(u8::is_ascii_graphic);
        let next_character = |at| (at..).find_map(|at| text.get(at..)).expect("the text ends");
        let mut samples = (0..text.len()).step_by(STRIDE).filter(may_be_blank).map(next_character);
        let continues_a_run = self.run > 0 && text.starts_with(is_blank);
        if continues_a_run || samples.any(|rest| blanks(rest) == STRIDE) {
            return self.keep(text, |_| None).into();
        }
        if !text.is_empty() {
            self.run = text.chars().rev().take_while(|&c| is_blank(c)).count();
        }
        text.into()
    }

    /// For JSON that we wrote, in which an escaped control character is as blank as it was before.
    pub fn trim_json(&mut self, json: &str) -> String {
        self.keep(json, |rest| match rest.as_bytes() {
            [b'\\', b'u', ..] => Some((6, true)),
            [b'\\', escaped, ..] => Some((2, !b"\\\"".contains(escaped))),
            _ => None,
        })
    }

    /// `escape` gives the length of an escape that starts the text, and whether it is blank.
    fn keep(&mut self, mut text: &str, escape: impl Fn(&str) -> Option<(usize, bool)>) -> String {
        let mut kept = room::string(text);
        kept.clear();
        while let Some(first) = text.chars().next() {
            let (length, blank) = escape(text).unwrap_or((first.len_utf8(), is_blank(first)));
            self.run = if blank { self.run + 1 } else { 0 };
            if self.run <= LONGEST_RUN {
                kept += &text[..length];
            }
            text = &text[length..];
        }
        kept
    }
}
