//! Splitting at white space exactly as Python's `str.split()` does.

use super::bytes::{BLOCK, for_each_block, mask, positions};

pub fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

/// The text without the white space at its start. Most texts need no character decoded for that.
#[inline(always)]
pub fn trim_start(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..0x80, ..] => text,
        _ => text.trim_start_matches(is_space),
    }
}

/// The same for the text's end, where a word of a sentence has one space.
#[inline(always)]
pub fn trim_end(text: &str) -> &str {
    match text.as_bytes() {
        [.., b'!'..0x80, b' '] => &text[..text.len() - 1],
        _ => text.trim_end_matches(is_space),
    }
}

#[inline]
pub fn trim(text: &str) -> &str {
    trim_start(trim_end(text))
}

/// Calls `each` for every word.
#[inline]
pub fn for_each<'a>(text: &'a str, mut each: impl FnMut(&'a str)) {
    let mut start = 0;
    for_each_block(
        text,
        #[inline(always)]
        |first, block, within| {
            // White space starts with a control, a space, or one of four bytes beyond ASCII.
            let may_be_space =
                |byte| (byte <= b' ') | (byte == 0xC2) | (0xE1..=0xE3).contains(&byte);
            for at in positions(mask(block, may_be_space) & within) {
                let end = first + at;
                let width = match block[at % BLOCK] {
                    b' ' => 1,
                    _ => match text[end..].chars().next() {
                        Some(character) if is_space(character) => character.len_utf8(),
                        _ => continue,
                    },
                };
                if start < end {
                    each(&text[start..end]);
                }
                start = end + width;
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_space_splits_and_nothing_else_does() {
        for character in '\0'..=char::MAX {
            let mut words = 0;
            for_each(&format!("a{character}b"), |_| words += 1);
            assert_eq!(words, 1 + usize::from(is_space(character)), "{character:?}");
        }
    }

    #[test]
    fn it_splits_like_a_plain_loop() {
        let alphabet = ['a', 'b', '!', ' ', '\t', '\0', '\x1c', '\u{85}', '\u{3000}', 'é', '😀'];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let bias = random.usize(3..=alphabet.len());
            let text: String =
                (0..random.usize(..150)).map(|_| alphabet[random.usize(..bias)]).collect();
            let mut words = Vec::new();
            for_each(&text, |word| words.push(word));
            let plain: Vec<_> = text.split(is_space).filter(|word| !word.is_empty()).collect();
            assert_eq!(words, plain);
        }
    }
}
