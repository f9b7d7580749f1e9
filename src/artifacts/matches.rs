//! Finds chosen tokens and phrases in the original texts, to show or to replace them.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::Ticker;
use super::counts::MOST_TOKENS;
use super::lexicon::TokenRules;
use super::source::{Tokens, work_items};
use super::tokenizer::{Scratch, whole_characters};
use crate::error::{Error, Result};
use crate::parallel::Pool;
use crate::ragged::{Texts, TextsBuf};
use crate::text::spelling::is_unspaced;

/// A Python tokenizer gives no positions, so its tokens are searched for in the text. The search
/// ends this many bytes after the previous token.
const SEARCH_AHEAD: usize = 1024;

pub struct Matcher<'a> {
    tokens: Tokens<'a>,
    rules: &'a TokenRules,
    wanted: HashMap<&'a str, u32>,
    /// The prefixes of the wanted phrases: "a b c" adds "a" and "a b".
    beginnings: HashSet<&'a str>,
}

/// A token's byte range in its text. It is `None` if the token came from a Python tokenizer and was
/// not found in the text.
type Span = Option<Range<usize>>;

/// The first match of a wanted gram in a text. The span counts characters, and is empty if the
/// position is unknown.
pub struct Example {
    pub row: usize,
    pub wanted: u32,
    pub span: Range<usize>,
}

/// The matched start of a wanted phrase: its text, its number of tokens and its first token's span.
struct PartialPhrase(String, usize, Span);

impl<'a> Matcher<'a> {
    pub fn new(tokens: Tokens<'a>, rules: &'a TokenRules, wanted: Texts<'a>) -> Self {
        let beginnings = |gram: &'a str| gram.match_indices(' ').map(move |(at, _)| &gram[..at]);
        let beginnings = wanted.iter().flat_map(beginnings).collect();
        Self { tokens, rules, wanted: wanted.iter().zip(0..).collect(), beginnings }
    }

    fn find(
        &self,
        (row, text): (usize, &str),
        scratch: &mut Scratch,
        ticker: &Ticker,
    ) -> Result<Vec<(u32, Span)>> {
        let (mut found, mut partial) = (Vec::new(), Vec::<PartialPhrase>::new());
        let mut visit = |token: &str, span: Span| {
            if token.is_empty() {
                return;
            }
            let token = self.rules.name(token);
            partial.retain_mut(|PartialPhrase(phrase, len, first)| {
                phrase.extend([" ", token]);
                *len += 1;
                if let Some(&wanted) = self.wanted.get(phrase.as_str()) {
                    found.push((
                        wanted,
                        first.clone().zip(span.clone()).map(|(a, b)| a.start..b.end),
                    ));
                }
                *len < MOST_TOKENS && self.beginnings.contains(phrase.as_str())
            });
            found.extend(self.wanted.get(token).map(|&wanted| (wanted, span.clone())));
            if self.beginnings.contains(token) {
                partial.push(PartialPhrase(token.to_owned(), 1, span));
            }
        };
        match self.tokens {
            Tokens::From(tokenizer) => {
                tokenizer
                    .split(text, row, scratch, ticker, &mut |t| visit(t.text(), Some(t.span)))?;
            }
            Tokens::Given(rows, given) => {
                let mut done = 0;
                for token in rows.get(row).map(|index| given.get(index)) {
                    ticker.tick()?;
                    let span = locate(text, done, token);
                    done = span.as_ref().map_or(done, |span| span.end);
                    visit(token, span);
                }
            }
        }
        found
            .iter_mut()
            .for_each(|(_, span)| *span = span.take().map(|span| trim_span(text, span)));
        Ok(found)
    }

    pub fn examples(&self, texts: Texts, pool: &Pool) -> Result<Vec<Example>> {
        let items = work_items(texts.offsets())?.into_iter();
        let examples = pool.map_with(items, Scratch::with_spans, |scratch, rows| {
            let (ticker, mut examples) = (Ticker::new(pool), Vec::new());
            for row in rows {
                let text = texts.get(row);
                let mut found = self.find((row, text), scratch, &ticker)?;
                found.sort_by_key(|(wanted, _)| *wanted);
                found.dedup_by_key(|(wanted, _)| *wanted);
                examples.extend(found.into_iter().map(|(wanted, span)| {
                    let span = span.unwrap_or_default();
                    let start = text[..span.start].chars().count();
                    Example { row, wanted, span: start..start + text[span].chars().count() }
                }));
            }
            Ok(examples)
        })?;
        Ok(examples.into_iter().flatten().collect())
    }

    /// Whether a row's tokens may be pieces of words.
    fn has_pieces(&self, row: usize) -> bool {
        let Tokens::Given(rows, given) = self.tokens else { return true };
        let is_marked = |token: &str| token.starts_with("##") || token.starts_with(['Ġ', '▁']);
        rows.get(row).any(|index| is_marked(given.get(index)))
    }

    /// Returns the texts with `replacement` in place of each match. Matches that overlap are
    /// replaced as one.
    pub fn replace(&self, texts: Texts, replacement: &str, pool: &Pool) -> Result<TextsBuf> {
        let items = work_items(texts.offsets())?.into_iter();
        let parts = pool.map_with(items, Scratch::with_spans, |scratch, rows| {
            let (ticker, mut edited) = (Ticker::new(pool), TextsBuf::default());
            for row in rows {
                let text = texts.get(row);
                let found = self.find((row, text), scratch, &ticker)?;
                let spans: Option<Vec<_>> = found.into_iter().map(|(_, span)| span).collect();
                let lost = "has a chosen token that the tokenizer changed, so its place is unknown";
                let mut spans = spans.ok_or_else(|| Error::row(row, lost))?;
                if self.has_pieces(row) {
                    widen_to_words(text, &mut spans);
                }
                spans.sort_by_key(|span| span.start);
                edited.push_with(|out| {
                    let mut done = 0;
                    for span in spans.iter().filter(|span| !span.is_empty()) {
                        if span.start >= done {
                            out.extend([&text[done..span.start], replacement]);
                        }
                        done = done.max(span.end);
                    }
                    out.push_str(&text[done..]);
                });
            }
            Ok(edited)
        })?;
        let mut edited = TextsBuf::default();
        parts.into_iter().for_each(|part| edited.append(&part));
        Ok(edited)
    }
}

/// Widens each span that starts or ends inside a word to that whole word.
fn widen_to_words(text: &str, spans: &mut [Range<usize>]) {
    let is_in_word = |c: char| {
        let is_accent = matches!(c, '\u{300}'..='\u{36F}' | '\u{93C}' | '\u{94D}');
        (c.is_alphanumeric() || is_accent) && !is_unspaced(c)
    };
    spans.sort_by_key(|span| span.start);
    // No search goes back over the spans so far, so a long word is read only once.
    let mut done = 0;
    for span in spans.iter_mut().filter(|span| span.start < span.end) {
        let matched = &text[span.clone()];
        if span.start > done && matched.starts_with(is_in_word) {
            span.start = done + text[done..span.start].trim_end_matches(is_in_word).len();
        }
        if span.end > done && matched.ends_with(is_in_word) {
            span.end = text.len() - text[span.end..].trim_start_matches(is_in_word).len();
        }
        done = done.max(span.end);
    }
}

/// Widens a span to whole characters and trims its white space, unless it is all white space.
fn trim_span(text: &str, span: Range<usize>) -> Range<usize> {
    let span = whole_characters(text, span);
    let from_start = text[span.clone()].trim_start();
    let start = span.end - from_start.len();
    if from_start.is_empty() { span } else { start..start + from_start.trim_end().len() }
}

/// Finds a Python tokenizer's token in the text after byte `done`. The search ignores case and also
/// tries the token without subword marks such as `##`. It prefers a match that does not start
/// inside a word.
fn locate(text: &str, done: usize, token: &str) -> Span {
    let unmarked = token.strip_prefix("##").unwrap_or(token).trim_start_matches(['Ġ', '▁']);
    let spelled_len = |rest: &str, token: &str| {
        let mut wanted = token.chars().flat_map(char::to_lowercase).peekable();
        let mut characters = rest.chars();
        while wanted.peek().is_some() {
            characters.next()?.to_lowercase().all(|c| wanted.next() == Some(c)).then_some(())?;
        }
        Some(rest.len() - characters.as_str().len())
    };
    let starts = text[done..].char_indices().map(|(at, _)| done + at);
    let mut places = starts.take_while(|at| at - done < SEARCH_AHEAD).filter_map(|at| {
        let len = spelled_len(&text[at..], token).or_else(|| spelled_len(&text[at..], unmarked))?;
        Some(at..at + len)
    });
    let is_spaced_letter = |c: char| c.is_numeric() || c.is_lowercase() || c.is_uppercase();
    let is_inside_word = |at: usize| {
        at > done
            && text[..at].ends_with(is_spaced_letter)
            && text[at..].starts_with(is_spaced_letter)
    };
    let first = places.next()?;
    if is_inside_word(first.start) {
        return places.find(|place| !is_inside_word(place.start)).or(Some(first));
    }
    Some(first)
}
