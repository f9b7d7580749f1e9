//! Compares the cached, native tokenizers with the full pipeline, on small vocabularies.
//! The unit test and the fuzz target share it.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::bpe::byte_alphabet;
use super::{Scratch, Tokenizer};
use crate::artifacts::{Ticker, reader};
use crate::parallel::Pool;

/// Fragments of text that are in the vocabularies, or that a pipeline treats specially.
#[rustfmt::skip]
const FRAGMENTS: [&str; 32] = [
    " ", " ", "a", "b", "ab", "A", "1", ".", "'s", "'", "\n", "\t", "\0", "\u{a0}", "é", "\u{301}",
    "\u{302e}", "\u{1d165}", "\u{34f}", "\u{600}", "İ", "中", "▁", "##", "👍", "🏽", "<s>", "<mask>",
    "<unk>", "[end]", "a b", "bababababababababababababa",
];

fn numbered<S: Into<String>>(tokens: impl IntoIterator<Item = S>) -> Map<String, Value> {
    tokens.into_iter().zip(0..).map(|(token, id)| (token.into(), json!(id))).collect()
}

fn serialised(normalizer: Value, pre_tokenizer: Value, model: Value) -> String {
    let added = |content: &str, lstrip: bool, rstrip: bool, normalized: bool| {
        json!({"id": 0, "content": content, "single_word": false, "lstrip": lstrip, "rstrip": rstrip,
               "normalized": normalized && normalizer.is_null(), "special": true})
    };
    let added_tokens = [
        added("<s>", false, false, true),
        added("<mask>", true, false, true),
        added("[end]", false, true, false),
    ];
    json!({"version": "1.0", "added_tokens": added_tokens, "normalizer": normalizer,
           "pre_tokenizer": pre_tokenizer, "model": model})
    .to_string()
}

fn wordpiece(lowercase: bool) -> String {
    let marks = ["##\u{302e}", "##\u{1d165}", "##\u{1d165}\u{302e}"];
    let pieces =
        ["[UNK]", "a", "b", "ab", "##a", "##b", "##ba", "A", "e", "é", "i", "1", ".", "#", "中"];
    serialised(
        json!({"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
               "strip_accents": null, "lowercase": lowercase}),
        json!({"type": "BertPreTokenizer"}),
        json!({"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
               "max_input_chars_per_word": 30, "vocab": numbered(pieces.into_iter().chain(marks))}),
    )
}

fn bpe(add_prefix_space: bool) -> String {
    #[rustfmt::skip]
    let merges = [
        ["a", "b"], ["Ġ", "a"], ["b", "a"], ["ab", "ab"], ["a", "a"], ["Ġ", "Ġ"], ["'", "s"], ["Ã", "©"],
        ["Ġ", "ab"], ["b", "ab"], ["Ċ", "Ġ"], ["Ġ", "1"], ["a", "1"], [".", "'"], ["Ġ", "Â"],
    ];
    let tokens =
        byte_alphabet().map(String::from).into_iter().chain(merges.map(|pair| pair.concat()));
    serialised(
        Value::Null,
        json!({"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": true, "use_regex": true}),
        json!({"type": "BPE", "vocab": numbered(tokens), "merges": merges}),
    )
}

fn unigram() -> String {
    let pieces = ["<unk>", "▁", "a", "b", "ab", "ba", "▁a", "▁ab", "bab", "é", "1.", "中a"];
    let scored: Vec<_> = pieces
        .iter()
        .zip(0..)
        .map(|(piece, n)| json!([piece, -0.1 * f64::from(n % 4 + 1)]))
        .collect();
    serialised(
        Value::Null,
        json!({"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"},
               {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true}]}),
        json!({"type": "Unigram", "unk_id": 0, "vocab": scored, "byte_fallback": false}),
    )
}

/// Pipelines that run through the crate chunk by chunk, and one that lacks a byte.
fn chunked() -> [String; 9] {
    let changed = |json: String, normalizer: Value, pre_tokenizer: Value| {
        let mut pipeline: Value = serde_json::from_str(&json).unwrap();
        (pipeline["normalizer"], pipeline["pre_tokenizer"]) = (normalizer, pre_tokenizer);
        pipeline.to_string()
    };
    let pattern = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
    let by_pattern = json!({"type": "Sequence", "pretokenizers": [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false},
        {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": false}]});
    let by_digit = json!({"type": "Sequence", "pretokenizers": [
        {"type": "Digits", "individual_digits": true},
        {"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true, "use_regex": true}]});
    let tidy = json!({"type": "Sequence", "normalizers": [
        {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}, {"type": "NFKC"},
        {"type": "Strip", "strip_left": false, "strip_right": true}]});
    let marked = |scheme: &str, split: bool| json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split});
    let merges = [["▁", "a"], ["a", "b"], ["▁", "▁"], ["▁a", "b"]];
    let tokens =
        ["<unk>", "▁", "a", "b"].map(String::from).into_iter().chain(merges.map(|it| it.concat()));
    let unsplit = json!({"type": "BPE", "vocab": numbered(tokens), "merges": merges, "unk_token": "<unk>", "fuse_unk": true});
    let [mut whole_words, mut few_bytes] = [(); 2].map(|()| bpe(false).parse::<Value>().unwrap());
    whole_words["model"]["ignore_merges"] = json!(true);
    whole_words["model"]["vocab"]["Ġba"] = json!(1000);
    few_bytes["model"]["vocab"].as_object_mut().unwrap().retain(|token, _| token != "A");
    let with_normalized_token = |lowercase: bool, content: &str| {
        let mut pipeline: Value = wordpiece(lowercase).parse().unwrap();
        pipeline["added_tokens"][0]["content"] = json!(content);
        pipeline["added_tokens"][0]["normalized"] = json!(true);
        pipeline.to_string()
    };
    [
        with_normalized_token(true, "Aé"),
        with_normalized_token(false, "b."),
        changed(bpe(false), json!({"type": "NFC"}), by_pattern.clone()),
        changed(whole_words.to_string(), Value::Null, by_pattern),
        changed(few_bytes.to_string(), Value::Null, by_digit.clone()),
        changed(bpe(false), Value::Null, by_digit),
        few_bytes.to_string(),
        changed(unigram(), tidy, marked("always", true)),
        serialised(Value::Null, marked("first", false), unsplit),
    ]
}

/// Reads `bytes` both as text and as a list of fragments, and panics if any tokens differ.
pub fn assert_native_equals_full(bytes: &[u8]) {
    static PAIRS: LazyLock<Vec<(Tokenizer, Tokenizer)>> = LazyLock::new(|| {
        let extra = ["👍", "👍🏽", "a b"].map(String::from);
        let own = [wordpiece(true), wordpiece(false), bpe(false), bpe(true), unigram()];
        let both = |json: String| {
            (Tokenizer::from_json(&json, &extra).unwrap(), Tokenizer::full(&json, &extra).unwrap())
        };
        // If no added token reaches across a space, they are looked for inside each chunk.
        let within_chunks = |json: &String| {
            let json = json.replace(r#""rstrip":true"#, r#""rstrip":false"#);
            (
                Tokenizer::from_json(&json, &extra[..2]).unwrap(),
                Tokenizer::full(&json, &extra[..2]).unwrap(),
            )
        };
        let all: Vec<_> = own.into_iter().chain(chunked()).collect();
        all.iter().map(within_chunks).chain(all.iter().cloned().map(both)).collect()
    });
    let built: String =
        bytes.iter().map(|&byte| FRAGMENTS[byte as usize % FRAGMENTS.len()]).collect();
    // The second reading of a text comes from the cache.
    let texts = [&*String::from_utf8_lossy(bytes), &built, &built];
    let pool = Pool::new(1);
    let ticker = Ticker::new(&pool);
    for (native, full) in &*PAIRS {
        assert!(matches!(native, Tokenizer::Native(_)));
        let expected = reader::tokenize(full, texts.into_iter(), &ticker).unwrap();
        assert_eq!(
            reader::tokenize(native, texts.into_iter(), &ticker).unwrap(),
            expected,
            "{texts:?}"
        );
        for (text, expected) in texts.iter().zip(expected).take(2) {
            let mut uncached = Vec::new();
            let mut keep = |token: super::Token| {
                assert!(token.span.start <= token.span.end && token.span.end <= text.len());
                uncached.push(token.text().to_owned());
            };
            native.split(text, 0, &mut Scratch::with_spans(), &ticker, &mut keep).unwrap();
            assert_eq!(uncached, expected, "{text:?}");
        }
    }
}

#[test]
fn native_tokens_equal_the_full_pipelines() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..1000 {
        let bytes: Vec<u8> = (0..random.usize(..24)).map(|_| random.u8(..)).collect();
        assert_native_equals_full(&bytes);
    }
}
