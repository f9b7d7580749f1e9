//! The one pass over the texts: batches go in, [`Counts`] come out.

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
use super::tally::{Mark, SharedTable, Tally};
use super::work::lock;
use crate::error::{Result, require};
use crate::parallel::Pool;
use crate::ragged::Texts;

pub struct Counter {
    ngrams: usize,
    /// Whether to take fingerprints and the held-out sample as well.
    thorough: bool,
    lexicon: Lexicon,
    table: SharedTable,
    /// Kept between batches, for their caches.
    readers: Mutex<Vec<Reader>>,
    label_numbers: HashMap<String, u32>,
    label_texts: Vec<u64>,
    texts: u64,
    sample: Mutex<Sample>,
}

struct Worker<'a> {
    reader: Reader,
    tally: Tally<'a>,
    column_texts: Vec<u64>,
}

impl Counter {
    pub fn new(rules: Arc<TokenRules>, ngrams: usize, thorough: bool) -> Result<Self> {
        require((1..=MOST_TOKENS).contains(&ngrams), "ngrams from 1 to 3")?;
        Ok(Self {
            ngrams,
            thorough,
            lexicon: Lexicon::new(rules),
            table: SharedTable::default(),
            readers: Mutex::default(),
            label_numbers: HashMap::new(),
            label_texts: Vec::new(),
            texts: 0,
            sample: Mutex::default(),
        })
    }

    /// Counts a batch and gives its fingerprints. Every batch must use the same tokenizer, and
    /// after an error the counter is of no further use.
    pub fn add(
        &mut self,
        pool: &Pool,
        texts: Texts,
        tokens: Tokens,
        labels: Labels,
    ) -> Result<Vec<Fingerprint>> {
        let mut columns: Vec<u32> = labels.names.iter().map(|name| self.label(name)).collect();
        columns.push(SURPLUS);
        let label_hashes: Vec<u64> = labels.names.iter().map(fingerprints::label_hash).collect();
        let idle = Mutex::new(Vec::new());
        let prints = pool.map(work_items(texts)?.into_iter(), |rows| {
            let waiting = lock(&idle).pop();
            let mut worker = waiting.unwrap_or_else(|| Worker {
                reader: lock(&self.readers).pop().unwrap_or_default(),
                tally: Tally::new(&self.table, &columns, self.ngrams),
                column_texts: vec![0; labels.names.len()],
            });
            let (ticker, limit) = (Ticker::new(pool), lock(&self.sample).limit);
            let (mut numbers, mut marks) = (Vec::new(), Vec::new());
            let (mut prints, mut held_out) = (Vec::new(), Vec::new());
            for row in rows {
                let text = texts.get(row);
                worker.reader.read(tokens, (row, text), &self.lexicon, &ticker, &mut numbers)?;
                distinct_marks(&labels.codes[labels.rows.get(row)], &mut marks);
                let own_columns = || marks.iter().map(|mark| mark.column as usize);
                own_columns().for_each(|column| worker.column_texts[column] += 1);
                if self.thorough {
                    let hash = xxh3_128(text.as_bytes());
                    prints.push(fingerprints::of(hash, own_columns().map(|c| label_hashes[c])));
                    let own_labels = own_columns().map(|column| columns[column]);
                    held_out.extend(HeldOut::if_below(limit, hash as u64, own_labels, &numbers));
                }
                if let surplus @ 1.. = marks.len() as u32 - 1 {
                    marks.push(Mark { column: labels.names.len() as u32, weight: surplus });
                }
                worker.tally.add(row as u32, &numbers, &marks, &ticker)?;
            }
            lock(&self.sample).offer(held_out);
            lock(&idle).push(worker);
            Ok(prints)
        })?;
        let workers = std::mem::take(&mut *lock(&idle));
        let column_texts = pool.map(workers.into_iter(), |worker| {
            worker.tally.finish();
            lock(&self.readers).push(worker.reader);
            Ok(worker.column_texts)
        })?;
        for (&label, count) in column_texts.iter().flat_map(|counts| columns.iter().zip(counts)) {
            self.label_texts[label as usize] += count;
        }
        self.texts += texts.len() as u64;
        fingerprints::combine(pool, prints.concat())
    }

    fn label(&mut self, name: &str) -> u32 {
        *self.label_numbers.entry_ref(name).or_insert_with(|| {
            self.label_texts.push(0);
            self.label_texts.len() as u32 - 1
        })
    }

    /// About what [`Counts::size_in_bytes`] would give now.
    pub fn size_in_bytes(&self) -> usize {
        self.lexicon.size_in_bytes() + self.table.cell_count() * size_of::<Cell>()
    }

    pub fn finish(mut self, pool: &Pool) -> Result<Counts> {
        drop(self.readers);
        let mut labels = vec![""; self.label_texts.len()];
        self.label_numbers.iter().for_each(|(name, &number)| labels[number as usize] = name);
        let unsorted = Unsorted {
            tokens: self.lexicon.tokens(),
            labels,
            label_texts: self.label_texts,
            texts: self.texts,
            cells: self.table.into_cells(),
            sample: std::mem::take(&mut *lock(&self.sample)),
        };
        unsorted.sorted(pool)
    }
}

#[inline]
fn distinct_marks(codes: &[u32], marks: &mut Vec<Mark>) {
    marks.clear();
    marks.extend(codes.iter().map(|&column| Mark { column, weight: 1 }));
    if marks.len() > 1 {
        marks.sort_unstable_by_key(|mark| mark.column);
        marks.dedup_by_key(|mark| mark.column);
    }
}
