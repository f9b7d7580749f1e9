//! Sentence GLEU (Wu et al. 2016) between the answers to one task. GLEU is the number of 1- to
//! 4-grams that two texts share, divided by the number in the longer text.
//!
//! A repeated n-gram matches only as often as both texts have it. To count that, the k-th
//! occurrence of an n-gram in a text is treated as its own "item", and the matches are the
//! intersection of two sets of items. Short texts use bit masks of positions instead of sets.

use std::array::from_fn;
use std::ops::Range;

use foldhash::HashMap;

use super::bytes::{for_each_block, mask, positions};
use super::intern::Interner;
use super::words;

const ORDERS: usize = 4;
const NONE: u32 = u32::MAX;
const MOST_SHORT_WORDS: usize = u64::BITS as usize;

/// What a text's words are compared with.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Reference {
    #[default]
    Words,
    /// The other text's characters, as crowd-kit 1.4.2 does by mistake.
    Characters,
}

#[derive(Clone, Copy)]
struct Gram {
    /// The first word seen after this n-gram, and the n-gram that they make. Answers to one task
    /// mostly agree, so this saves nearly every hash look-up.
    follower: (u32, u32),
    /// The last text that had this n-gram, and the item for its latest occurrence there.
    seen: (u32, u32),
    /// The item that stands for the next occurrence of the same n-gram within one text.
    repeat: u32,
}

const NEW_GRAM: Gram = Gram { follower: (NONE, NONE), seen: (NONE, NONE), repeat: NONE };

struct Span {
    tokens: Range<usize>,
    ngrams: usize,
}

impl Span {
    fn new(tokens: Range<usize>, length: usize) -> Self {
        Self { tokens, ngrams: (0..ORDERS).map(|order| length.saturating_sub(order)).sum() }
    }
}

fn is_one_character(word: &str) -> bool {
    word.len() == 1 || (word.as_bytes()[0] >= 0x80 && word.chars().nth(1).is_none())
}

#[derive(Default)]
pub struct Gleu<'a> {
    interner: Interner<'a>,
    tokens: Vec<u32>,
    /// One span for each text's words. With [`Reference::Characters`], one span for each text's
    /// characters follows.
    spans: Vec<Span>,
    /// For each word, a bit mask of its positions in the `placed` span. Empty if any text is too
    /// long for a mask, or with [`Reference::Characters`].
    positions: Vec<u64>,
    placed: Range<usize>,
    /// Indexed by item. An n-gram is identified by the item of its first occurrence, which for a
    /// single word is the word's id.
    grams: Vec<Gram>,
    other_followers: HashMap<(u32, u32), u32>,
    items: Vec<u32>,
    /// Each span's items.
    bags: Vec<Range<usize>>,
    reference: Reference,
    /// The bytes that the words of one character start with.
    first_bytes: Vec<u8>,
    /// For each side of a comparison: which bag was marked last, and for each item the last bag
    /// that marked it.
    marks: [(u32, Vec<u32>); 2],
}

impl<'a> Gleu<'a> {
    /// It is faster if the texts are slices of `within`.
    pub fn load(
        &mut self,
        within: &str,
        texts: impl Iterator<Item = &'a str> + Clone,
        reference: Reference,
    ) {
        self.interner.clear();
        self.tokens.clear();
        self.spans.clear();
        for text in texts.clone() {
            let (start, mut count, mut next) = (self.tokens.len(), 0, 0);
            words::for_each(text, |word| {
                count += 1;
                // Only a word of one character can equal a character. The others are left out,
                // with one `NONE` where they part two such words.
                if reference == Reference::Characters && !is_one_character(word) {
                    return;
                }
                if count > next && self.tokens.len() > start {
                    self.tokens.push(NONE);
                }
                self.tokens.push(self.interner.id_within(within, word));
                next = count + 1;
            });
            self.spans.push(Span::new(start..self.tokens.len(), count));
        }
        self.reference = reference;
        if reference == Reference::Characters {
            self.add_characters(texts);
        }
        self.positions.clear();
        self.placed = 0..0;
        let is_short = |span: &Span| span.tokens.len() <= MOST_SHORT_WORDS;
        if reference == Reference::Words && self.spans.iter().all(is_short) {
            return self.positions.resize(self.interner.strings().len(), 0);
        }
        self.grams.clear();
        self.grams.resize(self.interner.strings().len(), NEW_GRAM);
        self.other_followers.clear();
        self.other_followers.shrink_to(1024);
        self.items.clear();
        self.bags.clear();
        for span in 0..self.spans.len() {
            self.add_bag(self.spans[span].tokens.clone());
        }
        for (marked, marks) in &mut self.marks {
            *marked = NONE;
            marks.clear();
            marks.resize(self.grams.len(), NONE);
        }
    }

    /// A character can match only if it is also a word, so each run of other characters is stored
    /// as a single `NONE`.
    fn add_characters(&mut self, texts: impl Iterator<Item = &'a str>) {
        let Self { interner, tokens, spans, first_bytes, .. } = self;
        let (mut ascii, mut others) = ([NONE; 128], HashMap::default());
        for (character, id) in interner.strings().iter().flat_map(|word| word.chars()).zip(0..) {
            match ascii.get_mut(character as usize) {
                Some(place) => *place = id,
                None => drop(others.insert(character, id)),
            }
        }
        first_bytes.clear();
        first_bytes.extend(interner.strings().iter().map(|word| word.as_bytes()[0]));
        first_bytes.sort_unstable();
        first_bytes.dedup();
        for text in texts {
            let (start, mut next) = (tokens.len(), 0);
            for_each_block(if first_bytes.is_empty() { "" } else { text }, |first, block, _| {
                let of_byte = |&wanted: &u8| mask(block, |byte| byte == wanted);
                for at in positions(first_bytes.iter().map(of_byte).fold(0, |a, b| a | b)) {
                    let character = text[first + at..].chars().next().unwrap_or_default();
                    let Some(&id) =
                        ascii.get(block[at] as usize).or_else(|| others.get(&character))
                    else {
                        continue;
                    };
                    if first + at > next {
                        tokens.push(NONE);
                    }
                    tokens.push(id);
                    next = first + at + character.len_utf8();
                }
            });
            let length = if text.is_ascii() { text.len() } else { text.chars().count() };
            spans.push(Span::new(start..tokens.len(), length));
        }
    }

    fn add_bag(&mut self, tokens: Range<usize>) {
        let (bag, start) = (self.bags.len() as u32, self.items.len());
        for first in tokens.clone() {
            let mut gram = NONE;
            for position in first..tokens.end.min(first + ORDERS) {
                let word = self.tokens[position];
                if word == NONE {
                    break;
                }
                gram = if gram == NONE { word } else { self.extended(gram, word) };
                let item = self.next_occurrence(gram, bag);
                self.items.push(item);
            }
        }
        self.bags.push(start..self.items.len());
    }

    #[inline]
    fn extended(&mut self, gram: u32, word: u32) -> u32 {
        let fresh = self.grams.len() as u32;
        let follower = &mut self.grams[gram as usize].follower;
        if follower.0 == NONE {
            *follower = (word, fresh);
        }
        let longer = if follower.0 == word {
            follower.1
        } else {
            *self.other_followers.entry((gram, word)).or_insert(fresh)
        };
        if longer == fresh {
            self.grams.push(NEW_GRAM);
        }
        longer
    }

    #[inline]
    fn next_occurrence(&mut self, gram: u32, bag: u32) -> u32 {
        let (seen_in, latest) = self.grams[gram as usize].seen;
        let mut item = gram;
        if seen_in == bag {
            if self.grams[latest as usize].repeat == NONE {
                self.grams[latest as usize].repeat = self.grams.len() as u32;
                self.grams.push(NEW_GRAM);
            }
            item = self.grams[latest as usize].repeat;
        }
        self.grams[gram as usize].seen = (bag, item);
        item
    }

    /// Counts the items that two bags share. It is fastest when consecutive calls on one `side`
    /// have the same `marked`, because the marks are then reused.
    fn shared_items(&mut self, side: usize, marked: usize, other: usize) -> usize {
        let (bag, other) = (&self.bags[marked], &self.bags[other]);
        let ((current, marks), marked) = (&mut self.marks[side], marked as u32);
        if *current != marked {
            *current = marked;
            self.items[bag.clone()].iter().for_each(|&item| marks[item as usize] = marked);
        }
        self.items[other.clone()].iter().filter(|&&item| marks[item as usize] == marked).count()
    }

    /// Counts shared n-grams with bit masks. Each n-gram of `other` is matched with the first equal
    /// one in `short` that has no match yet.
    fn shared_positions(&mut self, short: usize, other: usize) -> usize {
        let Self { tokens, spans, positions, placed, .. } = self;
        let other = &tokens[spans[other].tokens.clone()];
        if !other.is_empty() && *placed != spans[short].tokens {
            tokens[placed.clone()].iter().for_each(|&word| positions[word as usize] = 0);
            *placed = spans[short].tokens.clone();
            let words = tokens[placed.clone()].iter().enumerate();
            words.for_each(|(at, &word)| positions[word as usize] |= 1 << at);
        }
        // `ends[n]` marks the positions in `short` where the current (n + 1)-gram also ends.
        let (mut ends, mut taken) = ([0u64; ORDERS], [0u64; ORDERS]);
        for &word in other {
            let here = positions[word as usize];
            ends = from_fn(|order| if order == 0 { here } else { here & ends[order - 1] << 1 });
            for order in 0..ORDERS {
                let free = ends[order] & !taken[order];
                taken[order] |= free & free.wrapping_neg();
            }
        }
        taken.iter().map(|taken| taken.count_ones() as usize).sum()
    }

    fn between(&mut self, side: usize, words: usize, other: usize) -> f64 {
        if self.spans[words].tokens.is_empty() {
            return 0.0;
        }
        let matches = match (self.positions.is_empty(), side) {
            (false, _) => self.shared_positions(words, other),
            (true, 0) => self.shared_items(side, words, other),
            (true, _) => self.shared_items(side, other, words),
        };
        matches as f64 / self.spans[words].ngrams.max(self.spans[other].ngrams).max(1) as f64
    }

    /// Returns the score of text `i` against `j`, and of `j` against `i`. Put `j` in the inner
    /// loop, because work on `i` is reused between calls.
    pub fn both_ways(&mut self, i: usize, j: usize) -> (f64, f64) {
        if self.reference == Reference::Words {
            let score = self.between(0, i, j);
            return (score, score);
        }
        let characters = self.spans.len() / 2;
        (self.between(0, i, characters + j), self.between(1, j, characters + i))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(a: &str, b: &str, reference: Reference) -> (f64, f64) {
        let mut gleu = Gleu::default();
        gleu.load("", [b, a].into_iter(), reference);
        gleu.both_ways(1, 0)
    }

    #[test]
    fn repeats_are_clipped() {
        assert_eq!(score("a a a", "a a", Reference::Words), (0.5, 0.5));
        assert_eq!(score("", "", Reference::Words), (0.0, 0.0));
    }

    fn plain_score(a: &str, b: &str, reference: Reference) -> f64 {
        let grams = |tokens: Vec<&str>| -> Vec<String> {
            (1..=ORDERS).flat_map(|order| tokens.windows(order).map(|it| it.join("|"))).collect()
        };
        let own = grams(a.split_whitespace().collect());
        let mut others = grams(match reference {
            Reference::Words => b.split_whitespace().collect(),
            Reference::Characters => b.split_inclusive(|_| true).collect(),
        });
        let most = own.len().max(others.len()).max(1);
        let matches = own.iter().filter_map(|gram| {
            others.iter().position(|other| other == gram).map(|at| others.swap_remove(at))
        });
        matches.count() as f64 / most as f64
    }

    #[test]
    fn scores_are_those_of_plain_lists_with_or_without_a_long_text_in_the_task() {
        let mut random = fastrand::Rng::with_seed(1);
        let long = "a ".repeat(MOST_SHORT_WORDS + 1);
        for _ in 0..300 {
            let mut text = || -> String {
                let words = random.usize(..=MOST_SHORT_WORDS);
                (0..words)
                    .map(|_| ["a ", "b ", "é ", "ab ", "aéba ", "xè "][random.usize(..6)])
                    .collect()
            };
            let (a, b) = (text(), text());
            for reference in [Reference::Words, Reference::Characters] {
                let expected = (plain_score(&a, &b, reference), plain_score(&b, &a, reference));
                assert_eq!(score(&a, &b, reference), expected);
                let mut gleu = Gleu::default();
                gleu.load("", [&*b, &*a, &*long].into_iter(), reference);
                assert_eq!(gleu.both_ways(1, 0), expected);
            }
        }
    }

    #[test]
    fn words_can_be_set_against_characters() {
        assert_eq!(score("a b c", "abc", Reference::Characters), (1.0, 0.0));
    }
}
