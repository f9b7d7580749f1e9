//! Reduces a text to what two copies of it have in common.
//!
//! Case, white space, most punctuation, handles, links and a retweet's prefix go. Emoticons and the
//! marks of a number stay, because they change the meaning.

use xxhash_rust::xxh3::xxh3_64;

use super::surface::is_mark;
use crate::text::spelling::is_unspaced;

/// Near copies are compared by their sequences of so many words.
const SEQUENCE: usize = 3;

#[derive(Default)]
pub struct Folded {
    bytes: Vec<u8>,
    /// Where each word ends in `bytes`.
    ends: Vec<usize>,
}

fn is_handle(part: &str) -> bool {
    let name = part.trim_start_matches(['.', '(', '"', '“']).strip_prefix('@');
    name.is_some_and(|it| it.starts_with(|first: char| first.is_alphanumeric() || first == '_'))
}

fn is_link(part: &str) -> bool {
    ["http://", "https://", "www."].iter().any(|it| part.starts_with(it))
}

/// The length of the emoticon that ends a part of a text, or zero.
fn emoticon(part: &str) -> usize {
    let face = part.trim_end_matches([')', '(', ']', '[', '/', '|']);
    let eyes = face.strip_suffix(['-', '\'']).unwrap_or(face).strip_suffix([':', ';', '=']);
    eyes.filter(|_| face.len() < part.len()).map_or(0, |before| part.len() - before.len())
}

impl Folded {
    fn end_word(&mut self) {
        if self.bytes.len() > self.ends.last().map_or(0, |&it| it) {
            self.ends.push(self.bytes.len());
        }
    }

    fn push(&mut self, character: char) {
        // Going through capitals makes "ß" equal to "ss", and both forms of sigma equal.
        for it in character.to_lowercase().flat_map(char::to_uppercase) {
            self.bytes.extend(it.to_ascii_lowercase().encode_utf8(&mut [0; 4]).bytes());
        }
    }

    fn push_part(&mut self, part: &str) {
        let (mut last, mut characters) = (' ', part.chars().peekable());
        while let Some(it) = characters.next() {
            if it.is_ascii_alphanumeric() {
                self.bytes.push(it.to_ascii_lowercase() as u8);
            } else if !is_mark(it) {
                self.push(it);
                if is_unspaced(it) {
                    self.end_word();
                }
            } else if characters.peek().is_some_and(char::is_ascii_digit)
                && (last.is_ascii_digit() || (last == ' ' && matches!(it, '-' | '.')))
                || (it == '%' && last.is_ascii_digit())
                || (it == '#' && last.is_alphabetic())
            {
                self.push(it);
            } else {
                self.end_word();
            }
            last = it;
        }
        self.end_word();
    }

    pub fn read(&mut self, text: &str) -> &Self {
        self.bytes.clear();
        self.ends.clear();
        let mut parts = text.split_whitespace().peekable();
        while let Some(part) = parts.next() {
            if part.eq_ignore_ascii_case("rt") && parts.peek().is_some_and(|it| is_handle(it)) {
                continue;
            }
            // Without this, "1 5" would be "15".
            if self.bytes.last().is_some_and(u8::is_ascii_digit)
                && part.as_bytes()[0].is_ascii_digit()
            {
                self.bytes.push(b' ');
            }
            if part.bytes().all(|it| it.is_ascii_alphanumeric()) {
                self.bytes.extend(part.bytes().map(|it| it.to_ascii_lowercase()));
                self.ends.push(self.bytes.len());
            } else if !(is_handle(part) || is_link(part)) {
                let (word, face) = part.split_at(part.len() - emoticon(part));
                self.push_part(word);
                self.bytes.extend(face.bytes());
                self.end_word();
            }
        }
        // Texts that are only punctuation or only a link are not copies of each other.
        if self.ends.is_empty() {
            self.bytes.extend(text.trim().bytes());
            self.ends.push(self.bytes.len());
        }
        self
    }

    pub fn hash(&self) -> u64 {
        xxh3_64(&self.bytes)
    }

    /// A hash of each sequence of words. A short text is one sequence.
    pub fn sequences(&self) -> impl Iterator<Item = u32> {
        (SEQUENCE.min(self.ends.len()) - 1..self.ends.len()).map(|last| {
            let start = last.checked_sub(SEQUENCE).map_or(0, |it| self.ends[it]);
            xxh3_64(&self.bytes[start..self.ends[last]]) as u32
        })
    }
}
