//! One task's answers as word ids, in an order that the rows' order does not affect.

use std::ops::Range;

use super::vocabulary::Vocabulary;
use crate::text::bytes::any_byte;
use crate::text::intern::Interner;
use crate::text::spelling::{Splitter, for_each_chunk, is_line_break};
use crate::text::words;

/// The key of an empty answer that votes. No real word has a space.
const BLANK: &str = " ";

#[derive(Clone, Default)]
pub struct Answer<'a> {
    pub row: u32,
    pub worker: u32,
    pub text: &'a str,
    pub tokens: Range<usize>,
    /// The user's weight for this answer, apart from that for its worker.
    pub weight: f32,
    /// One over the number of answers that its worker gave to the task: a worker has one vote.
    pub vote: f32,
    /// Its share of the vote if only the user's weights and gold count, and no estimated skill.
    pub share: f32,
}

impl<'a> Answer<'a> {
    pub fn trimmed(&self) -> &'a str {
        words::trim(self.text)
    }

    /// How much it reads as a sentence: two points each for a capital at its start and a mark at
    /// its end, and one for a comma. A text in capitals has none.
    pub fn polish(&self) -> u8 {
        let text = self.trimmed().trim_matches(['"', '\'', '“', '”']);
        let starts = text.starts_with(char::is_uppercase);
        let ends = text.ends_with(['.', '?', '!', '。', '？', '！', '।', '؟']);
        let is_shouted = starts && !text.contains(char::is_lowercase);
        u8::from(!is_shouted)
            * (2 * (u8::from(starts) + u8::from(ends)) + u8::from(text.contains(',')))
    }
}

/// Whether a share is more than half, and not just by rounding.
pub fn is_majority(share: f32) -> bool {
    share > 0.500_01
}

#[derive(Default)]
pub struct Task<'a> {
    pub vocabulary: Vocabulary,
    /// The answers that take part in the vote, sorted by text.
    pub answers: Vec<Answer<'a>>,
    /// The answers without a word. Their `share` is relative to that of all the others.
    pub blanks: Vec<Answer<'a>>,
    /// Blanks vote, and they have the majority. They are then among `answers`.
    pub is_blank: bool,
    /// Each token's word, and where its spelling starts in its answer.
    pub words: Vec<u32>,
    starts: Vec<usize>,
    /// The column that the answers are slices of, for [`Interner::id_within`].
    pub column: &'a str,
    splitter: Splitter,
    /// The answers share most of their chunks, so each distinct one is split only once. These are
    /// the chunks, the range of each in `parts`, and there, its words and where they start in it.
    chunks: Interner<'a>,
    chunk_parts: Vec<Range<usize>>,
    parts: Vec<(u32, usize)>,
}

impl<'a> Task<'a> {
    /// Each of `answers` has its row, worker and text, and its worker's weight as its `share`.
    pub fn load(&mut self, answers: impl Iterator<Item = Answer<'a>>, blanks_vote: bool) {
        self.vocabulary.reset();
        self.chunks.clear();
        self.chunk_parts.clear();
        self.parts.clear();
        self.words.clear();
        self.starts.clear();
        self.answers.clear();
        self.blanks.clear();
        self.answers.extend(answers);
        if !blanks_vote {
            self.blanks.extend(self.answers.extract_if(.., |it| it.trimmed().is_empty()));
        }
        self.answers.sort_unstable_by_key(|answer| (answer.text, answer.worker));
        for index in 0..self.answers.len() {
            let Answer { text, .. } = self.answers[index];
            let same = index.checked_sub(1).map(|before| &self.answers[before]);
            self.answers[index].tokens = match same.filter(|same| same.text == text) {
                Some(same) => same.tokens.clone(),
                None => self.read(text),
            };
        }
        self.share_votes();
        self.is_blank = false;
        if self.answers.iter().any(|answer| answer.tokens.is_empty()) {
            self.read_wordless();
        }
        let total: f64 = self.answers.iter().map(|answer| f64::from(answer.share)).sum();
        self.answers.iter_mut().for_each(|answer| answer.share /= total as f32);
        // An answer that abstains may not name its worker, so each counts as an average one.
        let average = 1.0 / self.answers.iter().map(|answer| answer.vote).sum::<f32>();
        for blank in &mut self.blanks {
            blank.share = if blanks_vote { blank.share / total as f32 } else { average };
        }
    }

    /// Adds a text's tokens, and gives their range.
    pub fn read(&mut self, text: &'a str) -> Range<usize> {
        let Self { vocabulary, words, starts, splitter, chunks, chunk_parts, parts, .. } = self;
        let first = words.len();
        for_each_chunk(text, |chunk, start| {
            let id = chunks.id_within(self.column, chunk) as usize;
            if id == chunk_parts.len() {
                let before = parts.len();
                splitter.split(chunk, |key, at| parts.push((vocabulary.id(key), at)));
                chunk_parts.push(before..parts.len());
            }
            for &(word, at) in &parts[chunk_parts[id].clone()] {
                words.push(word);
                starts.push(start + at);
            }
        });
        // Punctuation before the first word belongs to it.
        if let Some(start) = starts.get_mut(first) {
            *start = 0;
        }
        first..self.words.len()
    }

    /// Adds the one token of a text without a word, such as "?" or an empty text.
    pub fn read_as_one_word(&mut self, text: &str) -> Range<usize> {
        let text = words::trim(text);
        self.words.push(self.vocabulary.id(if text.is_empty() { BLANK } else { text }));
        self.starts.push(0);
        self.words.len() - 1..self.words.len()
    }

    /// Blank answers, and answers such as "?", take part only where they have the majority.
    fn read_wordless(&mut self) {
        let total = |of: fn(&Answer) -> f32, is_counted: fn(&Answer) -> bool| -> f32 {
            self.answers.iter().filter(|it| is_counted(it)).map(of).sum()
        };
        let [shares, votes]: [fn(&Answer) -> f32; 2] = [|it| it.share, |it| it.vote];
        let is_blank = total(shares, |it| it.trimmed().is_empty()) / total(shares, |_| true);
        let marks = total(votes, |it| it.tokens.is_empty() && !it.trimmed().is_empty());
        let has_marks = is_majority(marks / total(votes, |it| !it.trimmed().is_empty()));
        self.is_blank = is_majority(is_blank);
        for index in 0..self.answers.len() {
            let answer = &self.answers[index];
            let counts = if answer.trimmed().is_empty() { self.is_blank } else { has_marks };
            if counts && answer.tokens.is_empty() {
                let text = if answer.trimmed().is_empty() { "" } else { answer.text };
                self.answers[index].tokens = self.read_as_one_word(text);
                self.answers[index].text = text;
            }
        }
        self.blanks.extend(self.answers.extract_if(.., |answer| answer.tokens.is_empty()));
    }

    fn share_votes(&mut self) {
        let mut by_worker: Vec<_> =
            self.answers.iter().map(|answer| answer.worker).zip(0..).collect();
        by_worker.sort_unstable();
        for own in by_worker.chunk_by(|a, b| a.0 == b.0) {
            for &(_, index) in own {
                let answer: &mut Answer = &mut self.answers[index];
                answer.vote = 1.0 / own.len() as f32;
                answer.share *= answer.vote;
            }
        }
    }

    pub fn is_blank_text(&self, words: &[u32]) -> bool {
        words.iter().all(|&word| self.vocabulary.key(word) == BLANK)
    }

    pub fn has_one_worker(&self) -> bool {
        self.answers.iter().all(|answer| answer.worker == self.answers[0].worker)
    }

    pub fn words_of(&self, answer: usize) -> &[u32] {
        &self.words[self.answers[answer].tokens.clone()]
    }

    /// Where a token's spelling starts in its answer, or for one past the last, the answer's end.
    pub fn start(&self, answer: usize, token: usize) -> usize {
        let Answer { text, tokens, .. } = &self.answers[answer];
        if token < tokens.end { self.starts[token] } else { text.len() }
    }

    /// Punctuation at the start of a line, such as a bullet, belongs to the word after it.
    /// Gives whether any answer has several lines.
    pub fn attach_line_starts(&mut self) -> bool {
        let mut has_lines = false;
        for answer in &self.answers {
            let text = answer.trimmed();
            if !any_byte(text, |it| !(b' '..0x80).contains(&it)) || !text.contains(is_line_break) {
                continue;
            }
            has_lines = true;
            for token in answer.tokens.clone().skip(1) {
                let before = &answer.text[self.starts[token - 1]..self.starts[token]];
                let mut lines = words::trim_start(before).rsplit(is_line_break);
                if let (Some(line), Some(_)) = (lines.next(), lines.next())
                    && !line.contains(char::is_alphanumeric)
                {
                    self.starts[token] -= words::trim_start(line).len();
                }
            }
        }
        has_lines
    }

    /// How an answer wrote one of its tokens, and the white space after it.
    #[inline(always)]
    pub fn spelling(&self, answer: usize, token: usize) -> (&'a str, &'a str) {
        let text = &self.answers[answer].text[self.starts[token]..self.start(answer, token + 1)];
        let (written, space) = text.split_at(words::trim_end(text).len());
        (words::trim_start(written), space)
    }
}
