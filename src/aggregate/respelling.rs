//! A customer's house spelling, such as "mister" for "Mr", learned by comparing results with gold.

use std::ops::Range;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::align::{Aligner, Costs, MAX_WORDS, Step};
use crate::error::{Result, require};
use crate::parallel::{Pool, ranges};
use crate::ragged::{Texts, TextsBuf};
use crate::text::spelling::{Splitter, letters};

/// A rule replaces one or two words.
const MOST_WORDS: usize = 2;
/// Two tasks can share a name that was misheard as a common word, so a rule needs more. Only one
/// that changes no letter, as from "today" to "to day", may have one task fewer.
const LEAST_TASKS: u32 = 3;

/// A text's words: each one's key, and its place without the punctuation around it.
struct Words<'a> {
    text: &'a str,
    keys: Vec<String>,
    places: Vec<Range<usize>>,
}

impl<'a> Words<'a> {
    fn of(text: &'a str) -> Self {
        let (mut keys, mut starts) = (Vec::new(), Vec::new());
        Splitter::default().for_each(text, |key, start| {
            keys.push(key.to_owned());
            starts.push(start);
        });
        starts.push(text.len());
        let place = |ends: &[usize]| {
            let is_outer = |it: char| letters(it.encode_utf8(&mut [0; 4])).next().is_none();
            let written = text[ends[0]..ends[1]].trim_end_matches(is_outer);
            let end = ends[0] + written.len();
            end - written.trim_start_matches(is_outer).len()..end
        };
        Self { text, keys, places: starts.windows(2).map(place).collect() }
    }

    /// The key of some words in a row, unless a symbol, a tag or punctuation is among them.
    fn key(&self, words: Range<usize>) -> Option<String> {
        let keys = self.keys.get(words.clone())?;
        let is_plain = |key: &String| key.chars().filter(|&it| it != '\'').eq(letters(key));
        let is_joined = |pair: &[Range<usize>]| {
            matches!(&self.text[pair[0].end..pair[1].start], "" | " " | "-")
        };
        (keys.iter().all(is_plain) && self.places[words].windows(2).all(is_joined))
            .then(|| keys.join(" "))
    }

    fn place(&self, words: Range<usize>) -> Range<usize> {
        self.places[words.start].start..self.places[words.end - 1].end
    }
}

/// The stretches in which two texts differ, as ranges of the words of each.
fn differences(pool: &Pool, a: &[String], b: &[String]) -> Result<Vec<[Range<usize>; 2]>> {
    let place = |word: usize, out: &mut [u32]| {
        out.iter_mut().zip(a).for_each(|(cost, own)| *cost = 3 * u32::from(*own != b[word]));
    };
    let (skip, mut path) = (vec![2; a.len()], Vec::new());
    let costs = Costs { words: b.len(), skip: &skip, insert: 2, place };
    Aligner::default().align(pool, &costs, &mut path)?;
    let (mut found, mut start, mut at) = (Vec::new(), [0, 0], [0, 0]);
    for step in path {
        let is_same = step == Step::Place && a[at[0]] == b[at[1]];
        let before = at;
        at = [at[0] + usize::from(step != Step::Insert), at[1] + usize::from(step != Step::Skip)];
        if is_same {
            found.push([start[0]..before[0], start[1]..before[1]]);
            start = at;
        }
    }
    found.push([start[0]..at[0], start[1]..at[1]]);
    // Two words for two are two changes, such as a title and a name.
    let apart = |[a, b]: [Range<usize>; 2]| match a.len() == b.len() {
        true => a.zip(b).map(|(a, b)| [a..a + 1, b..b + 1]).collect(),
        false => vec![[a, b]],
    };
    let is_short =
        |both: &[Range<usize>; 2]| both.iter().all(|it| (1..=MOST_WORDS).contains(&it.len()));
    Ok(found.into_iter().filter(is_short).flat_map(apart).collect())
}

/// A change that the gold makes: what workers write, how the gold spells it, the terms under which
/// those words and this change are counted, and the fewest tasks that make it a rule.
pub type Change = (String, String, u64, u64, u32);

/// The changes, and a term for each task that has a word or makes a change. Terms are hashes, so
/// their counts can be kept without the gold's texts.
pub fn compare(pool: &Pool, results: Texts, truths: Texts) -> Result<(Vec<Change>, Vec<u64>)> {
    require(results.len() == truths.len(), "equal columns")?;
    let (mut terms, mut changes) = (Vec::new(), Vec::new());
    let term = |key: &str| xxh3_64(key.as_bytes());
    for (result, truth) in results.iter().zip(truths.iter()) {
        pool.check()?;
        let (result, truth) = (Words::of(result), Words::of(truth));
        if result.keys.len().max(truth.keys.len()) > MAX_WORDS {
            continue;
        }
        let lengths = |start| (1..=MOST_WORDS).map(move |length| start..start + length);
        let mut keys: Vec<_> =
            (0..result.keys.len()).flat_map(lengths).filter_map(|it| result.key(it)).collect();
        keys.sort_unstable();
        keys.dedup();
        terms.extend(keys.iter().map(|key| term(key)));
        let mut own: Vec<_> = (differences(pool, &result.keys, &truth.keys)?.into_iter())
            .filter_map(|[a, b]| {
                Some((result.key(a)?, truth.key(b.clone())?, truth.text[truth.place(b)].to_owned()))
            })
            .collect();
        own.sort_unstable();
        own.dedup_by(|a, b| (&a.0, &a.1) == (&b.0, &b.1));
        changes.extend(own);
    }
    changes.sort_unstable();
    let has_digit = |key: &str| key.contains(char::is_numeric);
    // One number for another is a misreading in those tasks, and never a spelling.
    changes.retain(|(from, to, _)| !(has_digit(from) && has_digit(to)));
    let distinct = changes.chunk_by(|a, b| (&a.0, &a.1) == (&b.0, &b.1)).filter_map(|same| {
        let (from, to, _) = &same[0];
        let usual = same.chunk_by(|a, b| a.2 == b.2).max_by_key(|it| it.len())?;
        let (change, is_spacing) = (term(&format!("{from}\n{to}")), letters(from).eq(letters(to)));
        terms.extend(same.iter().map(|_| change));
        let least = LEAST_TASKS - u32::from(is_spacing);
        Some((from.clone(), usual[0].2.clone(), term(from), change, least))
    });
    Ok((distinct.collect(), terms))
}

/// Applies `rules` to all texts.
pub fn respell(pool: &Pool, texts: Texts, rules: &HashMap<String, String>) -> Result<TextsBuf> {
    let parts = pool.map(ranges(texts.len(), 1024), |rows| {
        let mut out = TextsBuf::default();
        rows.for_each(|row| out.push_with(|out| respell_one(texts.get(row), rules, out)));
        Ok(out)
    })?;
    let mut all = TextsBuf::default();
    parts.iter().for_each(|part| all.append(part));
    Ok(all)
}

fn respell_one(text: &str, rules: &HashMap<String, String>, out: &mut String) {
    let (words, mut next, mut copied) = (Words::of(text), 0, 0);
    while next < words.keys.len() {
        let rule = |length| Some((length, rules.get(&words.key(next..next + length)?)?));
        let Some((length, to)) = (1..=MOST_WORDS).rev().find_map(rule) else {
            next += 1;
            continue;
        };
        let place = words.place(next..next + length);
        let (from, mut rest) = (&text[place.clone()], to.chars());
        out.push_str(&text[copied..place.start]);
        if from.starts_with(char::is_uppercase) {
            out.extend(rest.next().into_iter().flat_map(char::to_uppercase));
        }
        out.extend(rest);
        (next, copied) = (next + length, place.end);
        // The full stop of an abbreviation goes with it, unless it also ends the text.
        let was_short = from.len() + 2 <= to.len() && !from.contains(char::is_numeric);
        copied +=
            usize::from(was_short && next < words.keys.len() && text[copied..].starts_with(". "));
    }
    out.push_str(&text[copied..]);
}
