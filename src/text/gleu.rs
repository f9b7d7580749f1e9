//! Sentence GLEU (Wu et al. 2016) between the answers to one task: matching 1- to 4-grams,
//! clipped, over the larger of the two n-gram totals.
//!
//! The k-th occurrence of an n-gram in a text is one item, so that the clipped count of matches
//! is the size of a set intersection.

use std::ops::Range;

use foldhash::HashMap;

use super::intern::Interner;
use super::words;

const ORDERS: usize = 4;
const NONE: u32 = u32::MAX;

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
    /// The last text that held it, and the item of its latest occurrence there.
    seen: (u32, u32),
    /// The item of this item's next occurrence within one text.
    repeat: u32,
}

const NEW_GRAM: Gram = Gram { follower: (NONE, NONE), seen: (NONE, NONE), repeat: NONE };

struct Bag {
    items: Range<usize>,
    total: usize,
}

#[derive(Default)]
pub struct Gleu<'a> {
    interner: Interner<'a>,
    tokens: Vec<u32>,
    ends: Vec<usize>,
    /// Indexed by item. An n-gram is the item of its first occurrence; a word's id is its item.
    grams: Vec<Gram>,
    other_followers: HashMap<(u32, u32), u32>,
    items: Vec<u32>,
    /// One bag for each text's words and then, against characters, one for each text's characters.
    bags: Vec<Bag>,
    reference: Reference,
    /// For each side of a comparison, the bag that is marked and the marks.
    marks: [(u32, Vec<u32>); 2],
}

impl<'a> Gleu<'a> {
    pub fn load(&mut self, texts: impl Iterator<Item = &'a str> + Clone, reference: Reference) {
        self.interner.clear();
        self.tokens.clear();
        self.ends.clear();
        for text in texts.clone() {
            words::for_each(text, |word| self.tokens.push(self.interner.id(word)));
            self.ends.push(self.tokens.len());
        }
        self.reference = reference;
        if reference == Reference::Characters {
            self.add_characters(texts);
        }
        self.grams.clear();
        self.grams.resize(self.interner.strings().len(), NEW_GRAM);
        self.other_followers.clear();
        self.other_followers.shrink_to(1024);
        self.items.clear();
        self.bags.clear();
        for text in 0..self.ends.len() {
            let start = if text == 0 { 0 } else { self.ends[text - 1] };
            self.add_bag(start..self.ends[text]);
        }
        for (marked, marks) in &mut self.marks {
            *marked = NONE;
            marks.clear();
            marks.resize(self.grams.len(), NONE);
        }
    }

    /// Only a character that is also a word can match, so the others need no n-grams.
    fn add_characters(&mut self, texts: impl Iterator<Item = &'a str>) {
        let (mut ascii, mut others) = ([NONE; 128], HashMap::default());
        for (word, id) in self.interner.strings().iter().zip(0..) {
            match word.parse::<char>() {
                Ok(character) if character.is_ascii() => ascii[character as usize] = id,
                Ok(character) => drop(others.insert(character, id)),
                Err(_) => {}
            }
        }
        for text in texts {
            self.tokens.extend(text.chars().map(|character| {
                *ascii.get(character as usize).or_else(|| others.get(&character)).unwrap_or(&NONE)
            }));
            self.ends.push(self.tokens.len());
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
        let total = (0..ORDERS).map(|order| tokens.len().saturating_sub(order)).sum();
        self.bags.push(Bag { items: start..self.items.len(), total });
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

    /// Cheapest when consecutive calls on one `side` share `marked`.
    fn between(&mut self, side: usize, marked: usize, other: usize) -> f64 {
        let (bag, other) = (&self.bags[marked], &self.bags[other]);
        let ((current, marks), marked) = (&mut self.marks[side], marked as u32);
        if *current != marked {
            *current = marked;
            self.items[bag.items.clone()].iter().for_each(|&item| marks[item as usize] = marked);
        }
        let items = self.items[other.items.clone()].iter();
        let matches = items.filter(|&&item| marks[item as usize] == marked).count();
        matches as f64 / bag.total.max(other.total).max(1) as f64
    }

    /// The score of text `i` against `j`, and of `j` against `i`. Vary `j` fastest.
    pub fn both_ways(&mut self, i: usize, j: usize) -> (f64, f64) {
        if self.reference == Reference::Words {
            let score = self.between(0, i, j);
            return (score, score);
        }
        let characters = self.bags.len() / 2;
        (self.between(0, i, characters + j), self.between(1, characters + i, j))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(a: &str, b: &str, reference: Reference) -> (f64, f64) {
        let mut gleu = Gleu::default();
        gleu.load([b, a].into_iter(), reference);
        gleu.both_ways(1, 0)
    }

    #[test]
    fn repeats_are_clipped() {
        assert_eq!(score("a a a", "a a", Reference::Words), (0.5, 0.5));
        assert_eq!(score("", "", Reference::Words), (0.0, 0.0));
    }

    #[test]
    fn words_can_be_set_against_characters() {
        assert_eq!(score("a b c", "abc", Reference::Characters), (1.0, 0.0));
    }
}
