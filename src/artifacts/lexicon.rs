//! Gives each distinct token a number that all threads share, and applies the stop words and the
//! merging of emoji. It also holds the caches of those numbers.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use hashbrown::{DefaultHashBuilder, HashSet, HashTable};

use super::tokenizer::{Native, Token};
use super::word_cache::WordCache;
use super::work::{OwnLine, lock};
use crate::ragged::TextsBuf;

/// The number that every stop word gets. It also pads a gram's unused places. Its text is empty.
pub const GAP: u32 = 0;
const SHARDS: usize = 64;

/// Which tokens are left out, and which are counted under one name.
#[derive(Default)]
pub struct TokenRules {
    stopwords: HashSet<String>,
    /// Whether to match stop words as variationist does: case matters, and only a leading `Ġ` is
    /// ignored.
    literal: bool,
    merged: HashSet<String>,
    merged_name: String,
}

impl TokenRules {
    pub fn new(
        stopwords: Vec<String>,
        literal: bool,
        merged: Vec<String>,
        merged_name: String,
    ) -> Self {
        let fold = |word: String| if literal { word } else { fold_token(&word) };
        let stopwords = stopwords.into_iter().map(fold).collect();
        Self { stopwords, literal, merged: merged.into_iter().collect(), merged_name }
    }

    #[inline]
    pub fn name<'a>(&'a self, token: &'a str) -> &'a str {
        if self.merged.contains(token) { &self.merged_name } else { token }
    }

    fn is_stopword(&self, token: &str) -> bool {
        if self.literal {
            self.stopwords.contains(token.trim_start_matches('Ġ'))
        } else {
            !self.stopwords.is_empty() && self.stopwords.contains(&fold_token(token))
        }
    }
}

fn fold_token(token: &str) -> String {
    token.trim_start_matches(['Ġ', '▁']).to_lowercase().replace('’', "'")
}

#[derive(Default)]
struct Shard {
    texts: TextsBuf,
    bytes: usize,
    /// Each token's row in `texts`, and its number.
    entries: HashTable<(u32, u32)>,
}

/// Tokens are numbered as they arrive, which varies from run to run. [`super::counts::Counts`]
/// sorts them afterwards.
pub struct Lexicon {
    rules: Arc<TokenRules>,
    hasher: DefaultHashBuilder,
    shards: [OwnLine<Mutex<Shard>>; SHARDS],
    next: OwnLine<AtomicU32>,
    /// By the tokenizer's id: the token's number plus one, or zero if it has not been seen.
    of_ids: OnceLock<Vec<AtomicU32>>,
    word_cache: Mutex<Arc<WordCache>>,
}

impl Lexicon {
    pub fn new(rules: Arc<TokenRules>) -> Self {
        let shards = std::array::from_fn(|_| OwnLine::default());
        let (hasher, of_ids, word_cache) = Default::default();
        Self { rules, hasher, shards, next: OwnLine(AtomicU32::new(GAP + 1)), of_ids, word_cache }
    }

    /// The current cache. If that is still the one that a reader found `full`, it is replaced.
    pub fn word_cache(&self, full: Option<&Arc<WordCache>>) -> Arc<WordCache> {
        let mut current = lock(&self.word_cache);
        if full.is_some_and(|full| Arc::ptr_eq(full, &current)) {
            *current = Arc::new(current.successor());
        }
        current.clone()
    }

    /// Sizes a new cache for this many bytes of text, because all threads wait while it grows.
    pub fn expect_bytes(&self, bytes: usize) {
        let mut current = lock(&self.word_cache);
        if current.is_empty() {
            *current = Arc::new(WordCache::for_bytes(bytes));
        }
    }

    /// Frees the cache's memory, once all texts have been read.
    pub fn drop_word_cache(&self) {
        *lock(&self.word_cache) = Arc::default();
    }

    /// Like [`Lexicon::number`], but quicker for a token that has an id.
    #[inline]
    pub fn number_of(&self, native: &Native, token: &Token) -> u32 {
        let unseen = || (0..native.id_count).map(|_| AtomicU32::new(0)).collect();
        let Some(known) = self.of_ids.get_or_init(unseen).get(token.id as usize) else {
            return self.number(token.text());
        };
        known.load(Relaxed).checked_sub(1).unwrap_or_else(|| {
            let number = self.number(token.text());
            known.store(number + 1, Relaxed);
            number
        })
    }

    /// Returns a token's number. The token must not be empty.
    pub fn number(&self, token: &str) -> u32 {
        let token = self.rules.name(token);
        let hash = self.hasher.hash_one(token);
        let mut shard = lock(&self.shards[(hash >> 40) as usize % SHARDS].0);
        let Shard { texts, bytes, entries } = &mut *shard;
        if let Some(entry) = entries.find(hash, |entry| texts.view().get(entry.0 as usize) == token)
        {
            return entry.1;
        }
        let number =
            if self.rules.is_stopword(token) { GAP } else { self.next.0.fetch_add(1, Relaxed) };
        let row = entries.len() as u32;
        texts.push(token);
        *bytes += token.len();
        let rehash = |entry: &(u32, u32)| self.hasher.hash_one(texts.view().get(entry.0 as usize));
        entries.insert_unique(hash, (row, number), rehash);
        number
    }

    /// Estimates the memory that the tokens will take once they are sorted.
    pub fn size_in_bytes(&self) -> usize {
        let size = |shard: MutexGuard<Shard>| shard.bytes + 8 * shard.entries.len();
        self.shards.iter().map(|shard| size(lock(&shard.0))).sum()
    }

    /// Returns the tokens, indexed by their numbers.
    pub fn tokens(&mut self) -> Vec<&str> {
        let mut tokens = vec![""; *self.next.0.get_mut() as usize];
        for OwnLine(shard) in &mut self.shards {
            let shard = shard.get_mut().unwrap_or_else(PoisonError::into_inner);
            for &(row, number) in shard.entries.iter().filter(|entry| entry.1 != GAP) {
                tokens[number as usize] = shard.texts.view().get(row as usize);
            }
        }
        tokens
    }
}
