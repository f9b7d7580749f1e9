//! Naive twins of the aligners and buffer views. Each check reads its case from arbitrary bytes,
//! so that seeded tests and the fuzzer share them.

use crowdsift::aggregate::align::{Aligner, Costs, Step};
use crowdsift::aggregate::consensus::corpus::Corpus;
use crowdsift::aggregate::consensus::model::Model;
use crowdsift::aggregate::consensus::passes;
use crowdsift::aggregate::consensus::shard::Shard;
use crowdsift::aggregate::consensus::weights::WorkerProfile;
use crowdsift::aggregate::unit_align::UnitAligner;
use crowdsift::parallel::Pool;
use crowdsift::ragged::{Groups, Texts, TextsBuf};
use crowdsift::text::edit::EditDistance;
use crowdsift::text::words;

/// The least cost and its path, from the whole table.
fn plain_alignment(
    slots: usize,
    words: usize,
    place: impl Fn(usize, usize) -> u32,
    skip: impl Fn(usize, usize) -> u32,
) -> (u32, Vec<Step>) {
    let mut table = vec![vec![(0, Step::Skip); slots + 1]; words + 1];
    for word in 0..=words {
        for slot in 0..=slots {
            let options = [
                (word > 0 && slot > 0).then(|| {
                    (table[word - 1][slot - 1].0 + place(word - 1, slot - 1), Step::Place)
                }),
                (slot > 0).then(|| (table[word][slot - 1].0 + skip(word, slot - 1), Step::Skip)),
                (word > 0).then(|| (table[word - 1][slot].0 + 1, Step::Insert)),
            ];
            let best = options.into_iter().flatten().min_by_key(|option| option.0);
            table[word][slot] = best.unwrap_or((0, Step::Skip));
        }
    }
    let (mut word, mut slot, mut path) = (words, slots, Vec::new());
    while word + slot > 0 {
        let step = table[word][slot].1;
        word -= usize::from(step != Step::Skip);
        slot -= usize::from(step != Step::Insert);
        path.insert(0, step);
    }
    (table[words][slots].0, path)
}

pub fn check_aligners(bytes: &[u8]) {
    let [height, cut, alphabet, rest @ ..] = &bytes[..bytes.len().min(400)] else { return };
    let ids: Vec<u32> = rest.iter().map(|byte| u32::from(byte % (alphabet % 8 + 1))).collect();
    let (words, slots) = ids.split_at(ids.len() * usize::from(*cut) / 255);
    let (pool, differs) =
        (Pool::new(1), |word: usize, slot: usize| u32::from(words[word] != slots[slot]));

    let (distance, _) = plain_alignment(slots.len(), words.len(), differs, |_, _| 1);
    assert_eq!(EditDistance::default().between(&pool, words, slots, 8), Ok(distance as usize));

    let skip: Vec<u32> = rest[words.len()..].iter().map(|byte| u32::from(byte >> 7)).collect();
    let place = |word, out: &mut [u32]| {
        out.iter_mut().zip(0..slots.len()).for_each(|(out, slot)| *out = differs(word, slot));
    };
    let costs = Costs { words: words.len(), skip: &skip, insert: 1, place };
    let mut path = Vec::new();
    Aligner::default()
        .align_in_bands(&pool, &costs, usize::from(*height % 40) + 1, &mut path)
        .unwrap();
    assert_eq!(path, plain_alignment(slots.len(), words.len(), differs, |_, slot| skip[slot]).1);

    // A slot of ROVER's can match several words.
    let differs = |word: usize, slot: usize| {
        u32::from(words[word] != slots[slot] && words[word] != u32::from(rest[slot] >> 3 & 15))
    };
    let mark = |band: std::ops::Range<usize>, matches: &mut [u64]| {
        for (slot, matches) in matches.iter_mut().enumerate() {
            *matches = band
                .clone()
                .rev()
                .fold(0, |bits, word| bits << 1 | u64::from(1 - differs(word, slot)));
        }
    };
    let is_free: Vec<bool> = skip.iter().map(|&cost| cost == 0).collect();
    UnitAligner::default().align(&pool, words.len(), &is_free, mark, &mut path).unwrap();
    let skip = |words_before, slot: usize| if words_before == 0 { 1 } else { skip[slot] };
    assert_eq!(path, plain_alignment(slots.len(), words.len(), differs, skip).1);
}

pub fn check_views(bytes: &[u8]) {
    let [count, rest @ ..] = bytes else { return };
    let (offsets, data) = rest.split_at(usize::from(count % 6).min(rest.len()));
    let offsets: Vec<i64> = offsets.iter().map(|&offset| i64::from(offset % 32) - 1).collect();
    let slice =
        |from: i64, to: i64| data.get(usize::try_from(from).ok()?..usize::try_from(to).ok()?);
    let rows: Option<Vec<&str>> =
        offsets.windows(2).map(|pair| str::from_utf8(slice(pair[0], pair[1])?).ok()).collect();
    let expected = offsets.first().and_then(|&first| slice(first, first)).and(rows);
    assert_eq!(Texts::new(&offsets, data).ok().map(|texts| texts.iter().collect()), expected);

    let codes: Vec<u32> = data.iter().map(|&code| u32::from(code % 8)).collect();
    let Ok(groups) = Groups::new(&codes, 7) else { return assert!(codes.contains(&7)) };
    for group in 0..7 {
        let rows = (0..codes.len() as u32).filter(|&row| codes[row as usize] == group as u32);
        assert_eq!(groups.rows(group), rows.collect::<Vec<_>>());
    }
}

thread_local! {
    static MODEL: Model =
        Model::from_json(include_str!("../../python/crowdsift/aggregation/text/consensus_model.json")).unwrap();
}

fn consensus(answers: &[(u32, &str)]) -> (String, f32) {
    let (texts, truths): (TextsBuf, _) =
        (answers.iter().map(|it| it.1).collect(), TextsBuf::default());
    let profiles = [0.0, 0.3, -0.5, 1.0].map(|log_error| WorkerProfile {
        prior: 1.0,
        log_error,
        ..bytemuck::Zeroable::zeroed()
    });
    let shard = Shard {
        texts: texts.view(),
        groups: &Groups::new(&vec![0; answers.len()], 1).unwrap(),
        workers: &answers.iter().map(|it| it.0).collect::<Vec<_>>(),
        truth_of_task: &[],
        truths: truths.view(),
        profiles: &profiles,
        corpus_share: 1.0,
        selects: false,
        blanks_vote: false,
        weights: &[],
        as_sentence: false,
        marks_doubt: true,
    };
    let pool = Pool::new(1);
    passes::compare_answers(&pool, &shard).and(passes::first_vote(&pool, &shard)).unwrap();
    let found = MODEL
        .with(|model| passes::decide(&pool, &shard, Corpus::new(&[0], &[0]).unwrap(), model))
        .unwrap();
    (found[0].texts.view().get(0).to_owned(), found[0].confidences[0])
}

/// Answers are separated by "|". The result ignores their order, and a majority's text comes
/// back byte for byte.
pub fn check_consensus(bytes: &[u8]) {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(600)]);
    let mut answers: Vec<(u32, &str)> = (0..4).cycle().zip(text.split('|')).collect();
    let (voted, confidence) = consensus(&answers);
    assert!((0.0..=1.0).contains(&confidence));
    answers.reverse();
    assert_eq!(consensus(&answers), (voted, confidence));

    let (first, last) = (answers[0].1, answers[answers.len() - 1].1);
    let trimmed = [first, last].map(|text| text.trim_matches(words::is_space));
    if !trimmed[0].is_empty() && trimmed[0] != trimmed[1] {
        assert_eq!(consensus(&[(0, first)]).0, first);
        assert_eq!(consensus(&[(1, first), (2, last), (3, first)]).0, first);
    }
}
