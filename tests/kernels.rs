#[path = "reference/oracles.rs"]
mod oracles;

fn cases(count: usize, longest: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(move |_| (0..random.usize(..longest)).map(|_| random.u8(..)).collect())
}

#[test]
fn aligners_match_the_whole_table() {
    cases(150, 300).chain(cases(1000, 20)).for_each(|case| oracles::check_aligners(&case));
}

#[test]
fn views_match_checked_slices() {
    for case in cases(20_000, 40) {
        oracles::check_views(&case);
        oracles::check_views(&case.iter().map(|byte| byte & 0x7f).collect::<Vec<_>>());
    }
}

#[test]
fn consensus_keeps_its_promises_on_odd_text() {
    let pieces = "a~b~ab~A~ ~ ~ ~|~|~\n~-~'~.~,~1~好~ก~\u{301}~😀~(~)~[u]~[/u]~<i a>~</i>~%~“"
        .split('~')
        .chain(["\u{fe0f}", "\u{200d}"])
        .collect::<Vec<_>>();
    for case in cases(3000, 60) {
        let text: String =
            case.iter().map(|&byte| pieces[usize::from(byte) % pieces.len()]).collect();
        oracles::check_consensus(text.as_bytes());
    }
}
