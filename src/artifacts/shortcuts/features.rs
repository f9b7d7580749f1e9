//! Turns texts and categories into the sparse matrix that the model and the filter read.

use std::cmp::Reverse;

use hashbrown::HashMap;

use crate::artifacts::Ticker;
use crate::artifacts::counts::{Gram, phrases};
use crate::artifacts::lexicon::{GAP, Lexicon};
use crate::artifacts::reader::Reader;
use crate::artifacts::source::{Tokens, work_items};
use crate::error::{Result, require};
use crate::memory::{make_room, with_room};
use crate::parallel::Pool;
use crate::ragged::{Texts, require_codes};

const UNUSED: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Entry {
    pub feature: u32,
    pub value: f32,
}

/// A sparse matrix with a row for each text. No row has a feature twice.
pub struct Features {
    offsets: Vec<usize>,
    entries: Vec<Entry>,
    /// The number of rows that have each feature.
    frequencies: Vec<u32>,
}

impl Features {
    fn empty() -> Self {
        Self { offsets: vec![0], entries: Vec::new(), frequencies: Vec::new() }
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn columns(&self) -> usize {
        self.frequencies.len()
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[Entry] {
        &self.entries[self.offsets[row]..self.offsets[row + 1]]
    }

    /// One feature for each category, which has `value` in the rows of that category.
    pub fn of_categories(codes: &[u32], categories: usize, value: f32) -> Result<Self> {
        require_codes(codes, categories)?;
        let mut frequencies = vec![0; categories];
        codes.iter().for_each(|&code| frequencies[code as usize] += 1);
        let entries = codes.iter().map(|&feature| Entry { feature, value }).collect();
        Ok(Self { offsets: (0..=codes.len()).collect(), entries, frequencies })
    }

    /// The tf-idf of each text's tokens and phrases.
    pub fn of_texts(
        texts: Texts,
        tokens: Tokens,
        lexicon: &Lexicon,
        ngrams: usize,
        pool: &Pool,
    ) -> Result<Self> {
        let items = work_items(texts.offsets())?.into_iter();
        let parts = pool.map_with(
            items,
            || Reader::new(lexicon),
            |reader, rows| {
                let own = rows.clone().map(|row| texts.get(row).trim());
                reader.read(tokens, rows.start, own, &Ticker::new(pool)).cloned()
            },
        )?;
        lexicon.drop_word_cache();
        let mut builder = Builder::default();
        let mut matrix = Self::empty();
        for numbers in parts {
            pool.check()?;
            for own in numbers.by_text() {
                make_room(&mut matrix.entries, ngrams * own.len())?;
                builder.add(own, ngrams, &mut matrix);
            }
        }
        matrix.entries.shrink_to_fit();
        matrix.weigh();
        Ok(matrix)
    }

    /// Turns counts into `(1 + ln count) · idf`, and scales each row to length 1. A feature of only
    /// one row gets no weight, because it cannot say anything about another row.
    fn weigh(&mut self) {
        let rows = self.rows() as f32;
        let idf = |&frequency: &u32| match frequency {
            0 | 1 => 0.0,
            _ => 1.0 + libm::logf((1.0 + rows) / (1.0 + frequency as f32)),
        };
        let idfs: Vec<f32> = self.frequencies.iter().map(idf).collect();
        for at in self.offsets.windows(2) {
            let (row, mut squares) = (&mut self.entries[at[0]..at[1]], 0.0);
            for Entry { feature, value } in row.iter_mut() {
                let damped = if *value > 1.0 { 1.0 + libm::logf(*value) } else { 1.0 };
                *value = damped * idfs[*feature as usize];
                squares += *value * *value;
            }
            let scale = if squares > 0.0 { 1.0 / f32::sqrt(squares) } else { 0.0 };
            row.iter_mut().for_each(|entry| entry.value *= scale);
        }
    }

    /// Puts matrices side by side, with their rows in the given order. It keeps the `most` frequent
    /// of the features that are in two rows or more.
    pub fn joined(blocks: &[&Self], order: &[u32], most: usize, pool: &Pool) -> Result<Self> {
        require(blocks.iter().all(|block| block.rows() == order.len()), "blocks of one height")?;
        require_codes(order, order.len())?;
        let mut kept = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            let features = block.frequencies.iter().enumerate().filter(|feature| *feature.1 > 1);
            kept.extend(features.map(|(feature, &rows)| (Reverse(rows), index, feature)));
        }
        kept.sort_unstable();
        kept.truncate(most);
        let mut numbers: Vec<_> = blocks.iter().map(|it| vec![UNUSED; it.columns()]).collect();
        let (mut joined, ticker) = (Self::empty(), Ticker::new(pool));
        for (number, &(Reverse(rows), block, feature)) in kept.iter().enumerate() {
            numbers[block][feature] = number as u32;
            joined.frequencies.push(rows);
        }
        joined.entries = with_room(joined.frequencies.iter().map(|&rows| rows as usize).sum())?;
        for &row in order {
            ticker.tick()?;
            for (block, numbers) in blocks.iter().zip(&numbers) {
                let entries = block.row(row as usize).iter();
                let entries =
                    entries.map(|it| Entry { feature: numbers[it.feature as usize], ..*it });
                joined.entries.extend(entries.filter(|entry| entry.feature != UNUSED));
            }
            joined.offsets.push(joined.entries.len());
        }
        Ok(joined)
    }
}

/// Numbers grams in the order of their first use, because the lexicon's numbers depend on how the
/// threads ran.
#[derive(Default)]
struct Builder {
    of_token: Vec<u32>,
    of_phrase: HashMap<Gram, u32>,
    /// The position after each feature's latest entry.
    latest: Vec<usize>,
}

impl Builder {
    fn add(&mut self, tokens: &[u32], ngrams: usize, matrix: &mut Features) {
        let start = matrix.entries.len();
        let mut count = |feature: &mut u32| {
            if *feature == UNUSED {
                *feature = self.latest.len() as u32;
                self.latest.push(0);
                matrix.frequencies.push(0);
            }
            let latest = &mut self.latest[*feature as usize];
            if *latest > start {
                matrix.entries[*latest - 1].value += 1.0;
            } else {
                matrix.entries.push(Entry { feature: *feature, value: 1.0 });
                matrix.frequencies[*feature as usize] += 1;
                *latest = matrix.entries.len();
            }
        };
        for &token in tokens.iter().filter(|&&token| token != GAP) {
            if self.of_token.len() <= token as usize {
                self.of_token.resize(token as usize + 1, UNUSED);
            }
            count(&mut self.of_token[token as usize]);
        }
        phrases(tokens, 2..=ngrams)
            .for_each(|it| count(self.of_phrase.entry(it).or_insert(UNUSED)));
        matrix.offsets.push(matrix.entries.len());
    }
}
