//! Reads the texts once, batch by batch, and produces their [`Counts`].

use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::Ticker;
use super::counts::{Cell, Counts, MOST_TOKENS, SURPLUS, Unsorted};
use super::fingerprints::{self, Fingerprint};
use super::held_out::{HeldOut, Sample};
use super::lexicon::{Lexicon, TokenRules};
use super::reader::Reader;
use super::source::{Labels, Tokens, work_items};
use super::tally::{Increment, SharedTable, Tally};
use super::tokenizer::Tokenizer;
use super::work::lock;
use crate::error::{Result, require};
use crate::parallel::Pool;
use crate::ragged::RawTexts;

pub struct Counter {
    ngrams: usize,
    /// Whether to also collect the fingerprints and the held-out sample, which only an audit needs.
    full_audit: bool,
    lexicon: Lexicon,
    table: SharedTable,
    label_numbers: HashMap<String, u32>,
    label_texts: Vec<u64>,
    texts: u64,
    sample: Mutex<Sample>,
}

struct ThreadState<'a> {
    reader: Reader<'a>,
    tally: Tally<'a>,
    column_texts: Vec<u64>,
}

impl Counter {
    pub fn new(rules: Arc<TokenRules>, ngrams: usize, full_audit: bool) -> Result<Self> {
        require((1..=MOST_TOKENS).contains(&ngrams), "ngrams from 1 to 3")?;
        Ok(Self {
            ngrams,
            full_audit,
            lexicon: Lexicon::new(rules),
            table: SharedTable::default(),
            label_numbers: HashMap::new(),
            label_texts: Vec::new(),
            texts: 0,
            sample: Mutex::default(),
        })
    }

    /// Counts a batch and returns its fingerprints. Every batch must use the same tokenizer. After
    /// an error, the counter must not be used again.
    pub fn add(
        &mut self,
        pool: &Pool,
        texts: RawTexts,
        tokens: Tokens,
        labels: Labels,
    ) -> Result<Vec<Fingerprint>> {
        let mut columns: Vec<u32> = labels.names.iter().map(|name| self.label(name)).collect();
        columns.push(SURPLUS);
        let label_hashes: Vec<u64> = labels.names.iter().map(fingerprints::label_hash).collect();
        if let (Tokens::From(Tokenizer::Native(_)), [first, .., last]) = (tokens, texts.offsets()) {
            self.lexicon.expect_bytes((last - first) as usize);
        }
        let idle = Mutex::new(Vec::new());
        let prints = pool.map(work_items(texts.offsets())?.into_iter(), |rows| {
            let waiting = lock(&idle).pop();
            let mut state = waiting.unwrap_or_else(|| ThreadState {
                reader: Reader::new(&self.lexicon),
                tally: Tally::new(&self.table, &columns, self.ngrams),
                column_texts: vec![0; labels.names.len()],
            });
            let (ticker, limit) = (Ticker::new(pool), lock(&self.sample).limit);
            let (mut increments, mut prints, mut held_out) = (Vec::new(), Vec::new(), Vec::new());
            let own_texts = texts.checked(rows.clone())?;
            let numbers = state.reader.read(tokens, rows.start, own_texts.iter(), &ticker)?;
            for (row, numbers) in rows.clone().zip(numbers.by_text()) {
                label_increments(&labels.codes[labels.rows.get(row)], &mut increments);
                let own_columns = || increments.iter().map(|increment| increment.column as usize);
                own_columns().for_each(|column| state.column_texts[column] += 1);
                if self.full_audit {
                    let hash = xxh3_128(own_texts.get(row - rows.start).as_bytes());
                    prints.push(fingerprints::of(hash, own_columns().map(|c| label_hashes[c])));
                    let own_labels = own_columns().map(|column| columns[column]);
                    held_out.extend(HeldOut::if_below(limit, hash as u64, own_labels, numbers));
                }
                if let surplus @ 1.. = increments.len() as u32 - 1 {
                    increments
                        .push(Increment { column: labels.names.len() as u32, weight: surplus });
                }
                state.tally.add(row as u32, numbers, &increments, &ticker)?;
            }
            Sample::offer(&self.sample, held_out)?;
            lock(&idle).push(state);
            Ok(prints)
        })?;
        let states = std::mem::take(&mut *lock(&idle));
        let column_texts = pool.map(states.into_iter(), |state| {
            state.tally.finish()?;
            Ok(state.column_texts)
        })?;
        for (&label, count) in column_texts.iter().flat_map(|counts| columns.iter().zip(counts)) {
            self.label_texts[label as usize] += count;
        }
        self.texts += texts.offsets().len() as u64 - 1;
        fingerprints::combine(pool, prints.concat())
    }

    fn label(&mut self, name: &str) -> u32 {
        *self.label_numbers.entry_ref(name).or_insert_with(|| {
            self.label_texts.push(0);
            self.label_texts.len() as u32 - 1
        })
    }

    /// Estimates what [`Counts::size_in_bytes`] would return if counting ended now.
    pub fn size_in_bytes(&self) -> usize {
        self.lexicon.size_in_bytes() + self.table.cell_count() * size_of::<Cell>()
    }

    pub fn finish(mut self, pool: &Pool) -> Result<Counts> {
        self.lexicon.drop_word_cache();
        let mut labels = vec![""; self.label_texts.len()];
        self.label_numbers.iter().for_each(|(name, &number)| labels[number as usize] = name);
        let unsorted = Unsorted {
            tokens: self.lexicon.tokens(),
            labels,
            label_texts: self.label_texts,
            texts: self.texts,
            cells: self.table.into_cells(pool)?,
            sample: std::mem::take(&mut *lock(&self.sample)),
        };
        unsorted.sorted(pool)
    }
}

#[inline]
fn label_increments(codes: &[u32], increments: &mut Vec<Increment>) {
    increments.clear();
    increments.extend(codes.iter().map(|&column| Increment { column, weight: 1 }));
    if increments.len() > 1 {
        increments.sort_unstable_by_key(|increment| increment.column);
        increments.dedup_by_key(|increment| increment.column);
    }
}
