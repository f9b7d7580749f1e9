//! Splitting at white space exactly as Python's `str.split()` does.

pub fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

/// Calls `each` for every word.
#[inline]
pub fn for_each<'a>(text: &'a str, mut each: impl FnMut(&'a str)) {
    const ONES: u64 = u64::MAX / 255;
    let bytes = text.as_bytes();
    let (mut start, mut position) = (0, 0);
    while position < bytes.len() {
        // Eight bytes at a time, skip to the first that is a control, a space or not ASCII.
        if let Some(&chunk) = bytes[position..].first_chunk() {
            let chunk = u64::from_le_bytes(chunk);
            let special = (chunk.wrapping_sub(ONES * 0x21) | chunk) & (ONES * 0x80);
            position += special.trailing_zeros() as usize / 8;
            if special == 0 {
                continue;
            }
        }
        let character = match bytes[position] {
            byte @ ..0x80 => char::from(byte),
            _ => text[position..].chars().next().unwrap_or_default(),
        };
        if character == ' ' || is_space(character) {
            if start < position {
                each(&text[start..position]);
            }
            start = position + character.len_utf8();
        }
        position += character.len_utf8();
    }
    if start < bytes.len() {
        each(&text[start..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_splits_like_a_plain_loop() {
        let alphabet = ['a', 'b', '!', ' ', '\t', '\0', '\x1c', '\u{85}', '\u{3000}', 'é', '😀'];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let bias = random.usize(3..=alphabet.len());
            let text: String =
                (0..random.usize(..40)).map(|_| alphabet[random.usize(..bias)]).collect();
            let mut words = Vec::new();
            for_each(&text, |word| words.push(word));
            let plain: Vec<_> = text.split(is_space).filter(|word| !word.is_empty()).collect();
            assert_eq!(words, plain);
        }
    }
}
