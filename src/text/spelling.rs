//! Raw text as words to compare: each has a key, blind to case, punctuation and Unicode form,
//! and the spelling that it was written in.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

use super::words;

/// Whether the character's script is written without spaces between words.
pub fn is_unspaced(character: char) -> bool {
    matches!(u32::from(character),
        0x0E00..=0x109F // Thai, Lao, Tibetan, Myanmar
        | 0x1780..=0x17FF // Khmer
        | 0x2E80..=0x2FDF | 0x3005..=0x3007 | 0x3040..=0x312F | 0x31F0..=0x31FF // radicals, kana
        | 0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x323AF // ideographs
        | 0xFF66..=0xFF9F) // half-width kana
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Letter,
    Digit,
    Unspaced,
    Apostrophe,
    /// Punctuation that parts two words even without a space.
    Divider,
    /// Other punctuation, and what cannot be seen.
    Mark,
}

fn kind(character: char) -> Kind {
    match character {
        'a'..='z' | 'A'..='Z' => Kind::Letter,
        '\'' | '’' | '‘' | 'ʼ' | '`' | '´' | '＇' => Kind::Apostrophe,
        ',' | ';' | ':' | '!' | '?' | '/' | '…' | '，' | '、' | '。' => Kind::Divider,
        _ if character.is_numeric() && !is_unspaced(character) => Kind::Digit,
        _ => match character.general_category() {
            GeneralCategory::DashPunctuation => Kind::Divider,
            GeneralCategory::Format | GeneralCategory::Control => Kind::Mark,
            _ if character.general_category_group() == GeneralCategoryGroup::Punctuation => {
                Kind::Mark
            }
            _ if is_unspaced(character) => Kind::Unspaced,
            _ => Kind::Letter,
        },
    }
}

/// Splits texts into words.
#[derive(Default)]
pub struct Splitter {
    key: String,
    folded: String,
}

impl Splitter {
    /// Calls `each(key, start)` for every word. A word's spelling runs from its `start` to the
    /// next word's, less white space, so punctuation is never lost and never a word of its own.
    #[inline]
    pub fn for_each(&mut self, text: &str, mut each: impl FnMut(&str, usize)) {
        words::for_each(text, |chunk| {
            let start = chunk.as_ptr().addr() - text.as_ptr().addr();
            if chunk.bytes().all(|byte| byte.is_ascii_lowercase()) {
                each(chunk, start);
            } else if chunk.is_ascii() {
                let units = (0..chunk.len()).map(|index| (index, &chunk[index..=index]));
                self.split_chunk(units, &mut |key, offset| each(key, start + offset));
            } else {
                let units = chunk.grapheme_indices(true);
                self.split_chunk(units, &mut |key, offset| each(key, start + offset));
            }
        });
    }

    fn split_chunk<'a>(
        &mut self,
        units: impl Iterator<Item = (usize, &'a str)>,
        each: &mut impl FnMut(&str, usize),
    ) {
        self.key.clear();
        let (mut start, mut previous) = (0, Kind::Mark);
        // The punctuation since the last letter: its one character, if it is one, and its effect.
        let (mut between, mut count, mut divides) = (' ', 0, false);
        for (offset, unit) in units {
            let first = unit.chars().next().unwrap_or_default();
            let kind = kind(first);
            if matches!(kind, Kind::Apostrophe | Kind::Divider | Kind::Mark) {
                between = if kind == Kind::Apostrophe { '\'' } else { first };
                (count, divides) = (count + 1, divides || kind == Kind::Divider);
                continue;
            }
            // "we'll" is not "well", nor "3.5" "35".
            let is_number = previous == Kind::Digit && kind == Kind::Digit;
            let matters = count == 1 && (between == '\'' || is_number);
            let parts =
                kind == Kind::Unspaced || previous == Kind::Unspaced || (divides && !matters);
            if !self.key.is_empty() && parts {
                each(self.fold(), start);
                self.key.clear();
                start = offset;
            } else if !self.key.is_empty() && matters {
                self.key.push(between);
            }
            self.key.push_str(unit);
            (previous, count, divides) = (kind, 0, false);
        }
        if !self.key.is_empty() {
            each(self.fold(), start);
        }
    }

    fn fold(&mut self) -> &str {
        if self.key.is_ascii() {
            self.key.make_ascii_lowercase();
            return &self.key;
        }
        // Going through upper case makes "ß" equal "ss" and "ς" equal "σ".
        let caseless = self.key.nfkd().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
        let is_visible =
            |character: &char| !matches!(character, '\u{200c}' | '\u{200d}' | '\u{fe0f}');
        self.folded.clear();
        self.folded.extend(caseless.filter(is_visible).nfc());
        &self.folded
    }
}

/// The spelling of the word at `span`, and whether the next word follows it without a space.
pub fn spelling(text: &str, span: Range<usize>) -> (&str, bool) {
    let written = text[span.clone()].trim_end_matches(words::is_space);
    let is_glued = span.end < text.len() && written.len() == span.len();
    (written.trim_start_matches(words::is_space), is_glued)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(text: &str) -> String {
        let mut keys = Vec::new();
        Splitter::default().for_each(text, |key, _| keys.push(key.to_owned()));
        keys.join("|")
    }

    #[test]
    fn keys_ignore_case_punctuation_and_form() {
        assert_eq!(keys("«Hello,World!» — U.S. well-known"), "hello|world|us|well|known");
        assert_eq!(keys("Cafe\u{301} CAFÉ Straße ﬁn ＡＢ"), "café|café|strasse|fin|ab");
        assert_eq!(keys("'We’ll' pay 3.5, or 1,000."), "we'll|pay|3.5|or|1,000");
        assert_eq!(keys("?! ..."), "");
    }

    #[test]
    fn unspaced_scripts_part_by_character() {
        assert_eq!(keys("我爱Rust。好"), "我|爱|rust|好");
        assert_eq!(keys("กินข้าว"), "กิ|น|ข้|า|ว");
        assert_eq!(keys("か\u{3099}ｶﾞ"), "が|ガ");
    }
}
