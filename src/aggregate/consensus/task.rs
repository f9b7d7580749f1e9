//! One task's answers as word ids, in an order that the rows' order does not affect.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use crate::ragged::TextsBuf;
use crate::text::spelling::{self, Splitter};
use crate::text::words;

#[derive(Clone, Copy, Default)]
pub struct Word {
    /// Of the key. It names the word in the corpus counts.
    pub hash: u64,
    /// One bit for each of its characters and each pair of them: a cheap likeness.
    pub signature: u64,
}

/// The task's distinct words. Id 0 is the gap.
#[derive(Default)]
pub struct Vocabulary {
    pub words: Vec<Word>,
    keys: TextsBuf,
    ids: HashTable<u32>,
    hasher: RandomState,
}

impl Vocabulary {
    fn reset(&mut self) {
        if self.ids.capacity() > 1024 {
            self.ids = HashTable::new();
        }
        self.ids.clear();
        self.words.clear();
        self.keys.clear();
        self.id("");
    }

    #[inline]
    fn id(&mut self, key: &str) -> u32 {
        let Self { words, keys, ids, hasher } = self;
        let hash = xxh3_64(key.as_bytes());
        let place = |id: &u32| hasher.hash_one(words[*id as usize].hash);
        if let Some(&id) = ids.find(hasher.hash_one(hash), |&id| words[id as usize].hash == hash) {
            return id;
        }
        ids.insert_unique(hasher.hash_one(hash), words.len() as u32, place);
        words.push(Word { hash, signature: signature(key) });
        keys.push(key);
        words.len() as u32 - 1
    }

    pub fn key(&self, word: u32) -> &str {
        self.keys.view().get(word as usize)
    }
}

fn signature(key: &str) -> u64 {
    let (mut bits, mut previous) = (0, 0u32);
    for character in key.chars().map(u32::from).chain([0]) {
        let pair = (previous.wrapping_mul(131) ^ character).wrapping_mul(0x9e37_79b1) >> 16;
        bits |= 1 << (26 + ((pair * 38) >> 16)) | u64::from(character != 0) << (character % 26);
        previous = character;
    }
    bits
}

#[derive(Clone)]
pub struct Answer<'a> {
    pub row: u32,
    pub worker: u32,
    pub text: &'a str,
    pub tokens: Range<usize>,
    /// One over the number of answers that its worker gave to the task: a worker has one vote.
    pub vote: f32,
}

#[derive(Default)]
pub struct Task<'a> {
    pub vocabulary: Vocabulary,
    /// Only those with a word: the others abstain.
    pub answers: Vec<Answer<'a>>,
    /// Each token's word, and where its spelling starts in its answer.
    pub words: Vec<u32>,
    starts: Vec<usize>,
    splitter: Splitter,
}

impl<'a> Task<'a> {
    /// `answers` gives each row's number, worker and text.
    pub fn load(&mut self, answers: impl Iterator<Item = (u32, u32, &'a str)>) {
        self.vocabulary.reset();
        self.words.clear();
        self.starts.clear();
        self.answers.clear();
        let unread = |(row, worker, text)| Answer { row, worker, text, tokens: 0..0, vote: 1.0 };
        self.answers.extend(answers.map(unread));
        self.answers.sort_unstable_by_key(|answer| (answer.text, answer.worker));
        for index in 0..self.answers.len() {
            let Answer { text, .. } = self.answers[index];
            let same = index.checked_sub(1).map(|before| &self.answers[before]);
            self.answers[index].tokens = match same.filter(|same| same.text == text) {
                Some(same) => same.tokens.clone(),
                None => self.read(text),
            };
        }
        let written = self.answers.iter().filter(|it| it.text.contains(|c| !words::is_space(c)));
        let (marks, worded): (Vec<_>, Vec<_>) = written.partition(|it| it.tokens.is_empty());
        if marks.len() > worded.len() {
            self.read_punctuation();
        }
        self.answers.retain(|answer| !answer.tokens.is_empty());
        self.share_votes();
    }

    /// Adds a text's tokens, and gives their range.
    pub fn read(&mut self, text: &str) -> Range<usize> {
        let first = self.words.len();
        self.splitter.for_each(text, |key, start| {
            // Punctuation before the first word belongs to it.
            self.starts.push(if self.words.len() == first { 0 } else { start });
            self.words.push(self.vocabulary.id(key));
        });
        first..self.words.len()
    }

    /// Where most wrote no word, an answer such as "?" is one.
    fn read_punctuation(&mut self) {
        for answer in &mut self.answers {
            let text = answer.text.trim_matches(words::is_space);
            if answer.tokens.is_empty() && !text.is_empty() {
                answer.tokens = self.words.len()..self.words.len() + 1;
                self.words.push(self.vocabulary.id(text));
                self.starts.push(0);
            }
        }
    }

    fn share_votes(&mut self) {
        let mut by_worker: Vec<_> =
            self.answers.iter().map(|answer| answer.worker).zip(0..).collect();
        by_worker.sort_unstable();
        for own in by_worker.chunk_by(|a, b| a.0 == b.0) {
            own.iter().for_each(|&(_, index): &(u32, usize)| {
                self.answers[index].vote /= own.len() as f32
            });
        }
    }

    pub fn words_of(&self, answer: usize) -> &[u32] {
        &self.words[self.answers[answer].tokens.clone()]
    }

    /// How an answer wrote one of its tokens, and whether the next follows without a space.
    pub fn spelling(&self, answer: usize, token: usize) -> (&'a str, bool) {
        let Answer { text, tokens, .. } = &self.answers[answer];
        let end = if token + 1 < tokens.end { self.starts[token + 1] } else { text.len() };
        spelling::spelling(text, self.starts[token]..end)
    }
}
