//! Splits raw text into words. Words are compared by their key, which ignores case, Unicode form
//! and any punctuation that does not change the meaning.

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

use super::class_memo::ClassMemo;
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
    /// Such as "$", "<" and "%". It is part of a word, since it changes the meaning.
    Symbol,
    Unspaced,
    Apostrophe,
    /// Punctuation that separates two words even without a space.
    Divider,
    /// Other punctuation, and invisible characters.
    Mark,
}

fn kind(character: char) -> Kind {
    use Kind::*;
    static MEMO: ClassMemo = ClassMemo::new();
    let class = MEMO.get(character, |character| look_up_kind(character) as u8);
    [Letter, Digit, Symbol, Unspaced, Apostrophe, Divider, Mark][usize::from(class)]
}

fn look_up_kind(character: char) -> Kind {
    match character {
        'a'..='z' | 'A'..='Z' => Kind::Letter,
        '.' | '"' => Kind::Mark,
        '%' | '‰' | '‱' | '٪' | '％' | '﹪' => Kind::Symbol,
        '\'' | '’' | '‘' | 'ʼ' | '`' | '´' | '＇' => Kind::Apostrophe,
        ',' | ';' | ':' | '!' | '?' | '/' | '…' | '，' | '、' | '。' => Kind::Divider,
        _ if is_opening_bracket(character) || is_minus(character) => Kind::Divider,
        _ if character.is_numeric() && !is_unspaced(character) => Kind::Digit,
        _ => match character.general_category_group() {
            GeneralCategoryGroup::Punctuation => Kind::Mark,
            _ if is_invisible(character) => Kind::Mark,
            _ if is_unspaced(character) => Kind::Unspaced,
            GeneralCategoryGroup::Symbol => Kind::Symbol,
            _ => Kind::Letter,
        },
    }
}

/// A variation selector, which says how to draw an emoji, often stays when the emoji is removed.
fn is_invisible(character: char) -> bool {
    matches!(character.general_category(), GeneralCategory::Format | GeneralCategory::Control)
        || matches!(character, '\u{fe00}'..='\u{fe0f}')
}

fn is_opening_bracket(character: char) -> bool {
    matches!(character, '(' | '[' | '{' | '（' | '「' | '『' | '【')
}

/// People type any dash for a minus.
fn is_minus(character: char) -> bool {
    matches!(character, '-' | '−')
        || (!character.is_ascii()
            && character.general_category() == GeneralCategory::DashPunctuation)
}

/// The tag, such as `[unclear]` or `</i>`, that `text` starts with.
pub fn leading_tag(text: &str) -> Option<&str> {
    let closer = match text.as_bytes().first()? {
        b'[' => ']',
        b'<' => '>',
        _ => return None,
    };
    let name = text[1..].strip_prefix('/').unwrap_or(&text[1..]);
    let rest = name.trim_start_matches(|it: char| it.is_alphanumeric() || it == '_' || it == '-');
    let is_tag = name.starts_with(char::is_alphabetic) && rest.starts_with(closer);
    is_tag.then(|| &text[..=text.len() - rest.len()])
}

/// Splits the punctuation before a number into what is mere punctuation, and the number's own
/// sign and leading point. After a letter or digit, a single mark is a hyphen or a full stop.
fn number_prefix(marks: &str, follows_word: bool) -> (&str, &'static str) {
    let without_point = marks.strip_suffix(['.', '．', '٫']).filter(|rest| !rest.ends_with('.'));
    let without_point = without_point.or((marks == ",").then_some(""));
    let rest = without_point.unwrap_or(marks);
    let without_sign = rest.strip_suffix(is_minus).filter(|it| !(follows_word && it.is_empty()));
    match (without_sign, without_point) {
        (Some(rest), Some(_)) => (rest, "-."),
        (Some(rest), None) => (rest, "-"),
        (None, Some(rest)) if !(follows_word && rest.is_empty()) => (rest, "."),
        _ => (marks, ""),
    }
}

/// The mark for feet, inches, minutes or seconds, or the trailing minus, after a number.
fn number_suffix(marks: &str) -> &'static str {
    match marks.chars().next() {
        Some('"' | '″' | '”') => "\"",
        _ if marks.starts_with("''") => "\"",
        Some('\'' | '′' | '’') => "'",
        Some(mark) if is_minus(mark) && marks.len() == mark.len_utf8() => "-",
        _ => "",
    }
}

/// Calls `each(chunk, start)` for the runs of text between white space. A minus that stands apart
/// from its number is part of that number's chunk, so a chunk's words depend on the chunk alone.
#[inline]
pub fn for_each_chunk<'a>(text: &'a str, mut each: impl FnMut(&'a str, usize)) {
    let (mut loose_sign, mut previous) = (None, "");
    words::for_each(text, |chunk| {
        let own = chunk.as_ptr().addr() - text.as_ptr().addr();
        let is_number = || chunk.starts_with(|it: char| it.is_numeric() || it == '.');
        let start = loose_sign.take().filter(|_| is_number()).unwrap_or(own);
        // A lone dash is a sign at the start, or after a mark as in "lat: - 5". In "5 - 10" it is not.
        if (previous.is_empty() || previous.ends_with([',', ':', ';', '=', '(']))
            && chunk.strip_prefix(is_minus) == Some("")
        {
            loose_sign = Some(own);
        }
        previous = chunk;
        each(&text[start..own + chunk.len()], start);
    });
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
        for_each_chunk(text, |chunk, start| self.split(chunk, |key, at| each(key, start + at)));
    }

    /// The same for one of the chunks of [`for_each_chunk`].
    #[inline]
    pub fn split(&mut self, chunk: &str, mut each: impl FnMut(&str, usize)) {
        // Most words are plain letters, with at most a capital and a comma or full stop.
        let plain = chunk.strip_suffix([',', '.']).unwrap_or(chunk);
        if let [first, rest @ ..] = plain.as_bytes()
            && first.is_ascii_alphabetic()
            && rest.iter().all(u8::is_ascii_lowercase)
        {
            if first.is_ascii_lowercase() {
                return each(plain, 0);
            }
            plain.clone_into(&mut self.key);
            return each(self.fold(), 0);
        }
        let after_sign = chunk.strip_prefix(is_minus).filter(|it| it.starts_with(words::is_space));
        let rest = after_sign.map_or(chunk, words::trim_start);
        let mut is_signed = after_sign.is_some();
        let mut each = |key: &str, offset| match std::mem::take(&mut is_signed) {
            true => each(&format!("-{key}"), 0),
            false => each(key, chunk.len() - rest.len() + offset),
        };
        if rest.is_ascii() {
            let units = (0..rest.len()).map(|index| (index, &rest[index..=index]));
            self.split_units(rest, units, &mut each);
        } else {
            self.split_units(rest, rest.grapheme_indices(true), &mut each);
        }
    }

    /// Splits a `chunk` of text without white space, whose characters are `units`.
    fn split_units<'a>(
        &mut self,
        chunk: &str,
        units: impl Iterator<Item = (usize, &'a str)>,
        each: &mut impl FnMut(&str, usize),
    ) {
        self.key.clear();
        // Where the word in hand starts, and where its last letter ends.
        let (mut start, mut end, mut previous) = (0, 0, Kind::Mark);
        let mut is_after_tag = false;
        for (offset, mut unit) in units {
            if offset < end {
                continue;
            }
            let tag = leading_tag(&chunk[offset..]);
            let first = unit.chars().next().unwrap_or_default();
            let own = if tag.is_some() { Kind::Symbol } else { kind(first) };
            if matches!(own, Kind::Apostrophe | Kind::Divider | Kind::Mark) {
                continue;
            }
            unit = tag.unwrap_or(unit);
            let stands_alone = tag.is_some() || own == Kind::Unspaced;
            let mut is_new_word = stands_alone || is_after_tag || previous == Kind::Unspaced;
            let (mut marks, mut kept) = (&chunk[end..offset], "");
            if !marks.is_empty() {
                if own == Kind::Digit || first.general_category() == GeneralCategory::CurrencySymbol
                {
                    let follows_word = matches!(previous, Kind::Letter | Kind::Digit);
                    (marks, kept) = number_prefix(marks, follows_word);
                }
                let mut kinds = marks.chars().map(kind);
                match (kinds.next(), kinds.next()) {
                    // "we'll" is not "well", nor "3.5" "35".
                    (Some(Kind::Apostrophe), None) if kept.is_empty() && end > 0 => kept = "'",
                    (Some(_), None) if (previous, own, kept) == (Kind::Digit, Kind::Digit, "") => {
                        kept = marks;
                    }
                    _ => is_new_word |= marks.chars().any(|mark| kind(mark) == Kind::Divider),
                }
                if is_new_word && kept == "'" {
                    kept = "";
                }
                if previous == Kind::Digit && kept.is_empty() {
                    self.key.push_str(number_suffix(marks).trim_start_matches('-'));
                }
            }
            if !self.key.is_empty() && is_new_word {
                each(self.fold(), start);
                self.key.clear();
                start = end + marks.find(is_opening_bracket).unwrap_or(marks.len());
            }
            self.key.push_str(kept);
            self.key.push_str(unit);
            (end, previous, is_after_tag) = (offset + unit.len(), own, tag.is_some());
        }
        if previous == Kind::Digit {
            self.key.push_str(number_suffix(&chunk[end..]));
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
        if self.key.chars().all(is_caseless) {
            return &self.key;
        }
        self.folded.clear();
        self.folded.extend(caseless(&self.key));
        &self.folded
    }
}

/// Going through upper case makes "ß" equal "ss" and "ς" equal "σ".
fn caseless(text: &str) -> impl Iterator<Item = char> {
    let lower = text.nfkd().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    lower.filter(|it| !matches!(it, '\u{200c}' | '\u{200d}' | '\u{fe0f}')).nfc()
}

/// Whether [`caseless`] leaves the character as it is, among any other such characters.
fn is_caseless(character: char) -> bool {
    static MEMO: ClassMemo = ClassMemo::new();
    MEMO.holds(character, |it| {
        let stands_alone = canonical_combining_class(it) == 0
            && is_nfc_quick([it].into_iter()) == IsNormalized::Yes;
        stands_alone && caseless(&it.to_string()).eq([it])
    })
}

/// Whether the character is a letter, a digit or an accent, and so no punctuation or symbol.
#[inline]
pub fn is_letter(character: char) -> bool {
    static MEMO: ClassMemo = ClassMemo::new();
    MEMO.holds(character, |it| {
        it.is_alphanumeric() || it.general_category_group() == GeneralCategoryGroup::Mark
    })
}

/// The letters and digits of a key, without its punctuation and symbols.
pub fn letters(key: &str) -> impl Iterator<Item = char> + Clone {
    key.chars().filter(|&character| is_letter(character))
}

pub fn is_line_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\x0b' | '\x0c' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Writes `text` to `out` without case, Unicode form or white space. A space between two digits
/// stays, because "1 1/2" is not "11/2".
pub fn without_case_and_spacing(text: &str, out: &mut String) {
    out.clear();
    words::for_each(text, |word| {
        if word.starts_with(char::is_numeric) && out.ends_with(char::is_numeric) {
            out.push(' ');
        }
        if word.is_ascii() || word.chars().all(is_caseless) {
            out.push_str(word);
        } else {
            out.extend(caseless(word));
        }
    });
    out.make_ascii_lowercase();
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
    fn marks_that_change_a_number_are_in_its_key() {
        assert_eq!(
            keys("-71.06 −3 –4 .5 -.5 5% 5 % <5 -$5 $-5"),
            "-71.06|-3|-4|.5|-.5|5%|5|%|<5|-$5|$-5"
        );
        assert_eq!(
            keys("40.7,-71.06 (-5) 温度-5 lat: - 7 40' 40\" 9-"),
            "40.7|-71.06|-5|温|度|-5|lat|-7|40'|40\"|9-"
        );
        assert_eq!(keys("7-17-32 A-5 No.1482 ...5 5 - 10 5."), "7-17-32|a|5|no1482|5|5|10|5");
    }

    #[test]
    fn a_word_of_caseless_characters_needs_no_folding() {
        let caseless_ones: Vec<char> = ('\0'..'\u{3100}').filter(|&it| is_caseless(it)).collect();
        assert!("яйéα我か".chars().all(is_caseless) && !"Яςß\u{301}ᅡ".contains(is_caseless));
        let mut random = fastrand::Rng::with_seed(1);
        // Characters that combine are of one script, and so lie close together.
        for near in caseless_ones.windows(100) {
            let word: String = (0..60).map(|_| near[random.usize(..near.len())]).collect();
            assert_eq!(caseless(&word).collect::<String>(), word);
        }
    }

    #[test]
    fn no_key_is_empty_or_a_space() {
        // Consensus uses these two keys for a gap and for an empty answer.
        let mut splitter = Splitter::default();
        for character in ('\0'..='\u{1ffff}').chain('\u{e0000}'..='\u{e01ff}') {
            let is_word = |key: &str, _| assert!(!matches!(key, "" | " "), "{character:?}");
            splitter.for_each(&character.to_string(), is_word);
        }
        assert_eq!(keys("I \u{fe0f} it \u{fe0e}so ❤\u{fe0f}"), "i|it|so|❤");
    }

    #[test]
    fn a_tag_is_a_word_of_its_own() {
        assert_eq!(keys("a[unclear]B[/Unclear]. <i>c</i>"), "a|[unclear]|b|[/unclear]|<i>|c|</i>");
        assert_eq!(keys("oak(Quercus) [1] [a b]"), "oak|quercus|1|a|b");
    }

    #[test]
    fn unspaced_scripts_part_by_character() {
        assert_eq!(keys("我爱Rust。好"), "我|爱|rust|好");
        assert_eq!(keys("กินข้าว"), "กิ|น|ข้|า|ว");
        assert_eq!(keys("か\u{3099}ｶﾞ"), "が|ガ");
    }
}
