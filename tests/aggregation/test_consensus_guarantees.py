"""What Consensus promises for any input, alone and inside a larger job."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.gleu_score import sentence_gleu

import crowdsift
from crowdsift import Consensus
from tests.reference.crowds import invented_answers, normalised, read_real

BACKGROUND, _ = invented_answers(tasks=150)
CASES = json.loads(Path(__file__).with_name("short_answers.json").read_text())
ALPHABETS = ["abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуф", "αβγδεζηθικλμνξπρτυφχ"]
ALPHABETS += ["ابتثجحخدذرزسشصضطظعغف", "0123456789"]
TEXTS = st.text("ab1 \t\n\r-.,%$([/])<>'É好ก\u0301\u200b\ufe0f😀", max_size=20) | st.text(
    max_size=20
)


def frame(tasks):
    """The workers are those of the background, whose error rates differ widely."""
    draw = random.Random(0)
    rows = [
        (f"own{number:04}", f"w{worker:02}", text)
        for number, answers in enumerate(tasks)
        for worker, text in zip(draw.sample(range(12), len(answers)), answers, strict=True)
    ]
    return pd.DataFrame(rows, columns=["task", "worker", "text"])


def outcomes(tasks, **options):
    """Each task's number, text and confidence: inside a larger job, and some of them alone."""
    jobs = [pd.concat([frame(tasks), BACKGROUND])]
    jobs += [rows for _, rows in frame(tasks[:40]).groupby("task")]
    for job in jobs:
        fitted = Consensus(**options).fit(job)
        for task in fitted.texts_.index[fitted.texts_.index.str.startswith("own")]:
            yield int(task[3:]), fitted.texts_[task], fitted.confidence_[task]


def words(draw, count, alphabet=None):
    """Distinct words in one script."""
    alphabet, found = alphabet or draw.choice(ALPHABETS), {}
    while len(found) < count:
        found["".join(draw.choices(alphabet, k=draw.randint(4, 8)))] = None
    return list(found)


def with_own_slips(draw, middles):
    """Puts each text into one sentence, in which each answer also has a slip of its own."""
    sentence = words(draw, 4 * len(middles) + 4, ALPHABETS[0])
    half, answers = len(sentence) // 2, []
    for number, middle in enumerate(middles):
        own = list(sentence)
        own[4 * number + 1] += "x"
        answers.append(" ".join([*own[:half], middle, *own[half:]]))
    return answers, " ".join(sentence[:half]), " ".join(sentence[half:])


def letters(text):
    return re.sub(r"[\W_]", "", text).casefold()


def respaced(draw, text):
    return (
        "".join(it + draw.choice(["", "", "", "", " ", " ", ". ", "-"]) for it in text[:-1])
        + text[-1]
    )


def test_the_known_cases():
    together = Consensus().fit_predict(frame([case["answers"] for case in CASES]))
    for case, in_a_job in zip(CASES, together, strict=True):
        allowed, alone = (
            case.get("one_of", case["answers"]),
            Consensus().fit(frame([case["answers"]])),
        )
        assert alone.texts_.item() in allowed, case
        assert alone.confidence_.item() <= case.get("confidence_at_most", 1), case
        assert case.get("alone") or in_a_job in allowed, case


def test_what_is_left_of_a_removed_emoji_is_not_a_word():
    answers = [
        "we \ufe0f love the old harbor",
        "we love the cold harbour",
        "I love the old harbour",
    ]
    for _, text, _ in outcomes([answers]):
        assert text.replace("\ufe0f ", "") == "we love the old harbour"


@pytest.mark.parametrize("mode", ["vote", "select"])
@given(text=TEXTS.filter(str.strip), count=st.integers(1, 5))
def test_identical_answers_come_back_byte_for_byte(mode, text, count):
    assert Consensus(mode=mode).fit_predict(frame([[text] * count])).item() == text


@pytest.mark.parametrize("mode", ["vote", "select"])
@given(text=TEXTS.filter(str.strip), others=st.lists(TEXTS, min_size=1, max_size=4))
def test_a_majority_wins_even_against_better_workers(mode, text, others):
    answers = [*others, *(text + " " * copy for copy in range(len(others) + 1))]
    task = frame([answers]).assign(worker=[f"w{number:02}" for number in range(len(answers))])
    found = Consensus(mode=mode).fit_predict(pd.concat([task, BACKGROUND[:200]]))["own0000"]
    assert found.strip() == text.strip()


def test_only_weights_or_gold_overrule_a_majority():
    rows = [
        (task, worker, f"{text} {task}")
        for task in range(9)
        for worker, text in enumerate(["oak", "ash", "ash"])
    ]
    data = pd.DataFrame(rows, columns=["task", "worker", "text"])
    assert Consensus().fit_predict(data)[8] == "ash 8"
    assert Consensus(worker_weights={0: 20}).fit_predict(data)[8] == "oak 8"
    assert Consensus().fit_predict(data, {task: f"oak {task}" for task in range(8)})[8] == "oak 8"


def test_answers_with_the_same_letters_give_one_of_them():
    draw, tasks = random.Random(1), []
    for alphabet in [*ALPHABETS, "11121", "今天气很好山水"] * 50:
        text = "".join(draw.choices(alphabet, k=draw.randint(2, 24)))
        styles = draw.choices([str.lower, str.upper, str.title], k=draw.randint(2, 6))
        tasks.append([style(respaced(draw, text)) for style in styles])
    for number, text, _ in outcomes(tasks):
        assert text in tasks[number]


def test_a_stretch_in_a_longer_text_loses_and_doubles_no_letter():
    draw, tasks, expected = random.Random(2), [], []
    for alphabet in [*ALPHABETS, "ab", "12"] * 60:
        stretch = "".join(draw.choices(alphabet, k=draw.randint(2, 12)))
        variants = [respaced(draw, stretch) for _ in range(draw.randint(3, 6))]
        tasks.append(with_own_slips(draw, variants)[0])
        expected.append(letters(stretch))
    for number, text, _ in outcomes(tasks):
        half = 2 * len(tasks[number]) + 2
        assert letters("".join(text.split()[half:-half])) == expected[number], tasks[number]


def test_the_variants_of_a_stretch_vote_together():
    answers, before, after = with_own_slips(
        random.Random(3), ["to day", "today", "to-da y", "soon", "soon"]
    )
    assert letters(Consensus().fit_predict(frame([answers])).item()) == letters(
        f"{before}today{after}"
    )


def test_unrelated_answers_are_not_spliced():
    draw, tasks = random.Random(4), []
    for _ in range(300):
        pool, shared = iter(words(draw, 40)), draw.choice([[], ["the"]])
        distinct = [
            " ".join(
                [
                    *(next(pool) for _ in range(draw.randint(1, 3))),
                    *shared,
                    *(next(pool) for _ in range(draw.randint(1, 3))),
                ]
            )
            for _ in range(draw.randint(2, 5))
        ]
        tasks.append(distinct * draw.randint(1, 2))
    for number, text, _ in outcomes(tasks):
        assert text in tasks[number]


def test_one_of_the_rival_phrases_wins_whole():
    draw, tasks, phrases = random.Random(5), [], []
    for _ in range(300):
        pool = iter(words(draw, 20, ALPHABETS[1]))
        rivals = [
            " ".join(next(pool) for _ in range(draw.randint(1, 4)))
            for _ in range(draw.randint(2, 4))
        ]
        phrases.append(rivals)
        tasks.append(with_own_slips(draw, rivals * draw.randint(1, 2))[0])
    for number, text, _ in outcomes(tasks):
        assert re.sub("[a-z]", "", text).strip() in phrases[number], tasks[number]


@pytest.mark.parametrize(("fewest", "most"), [(8, 14), (100, 200)])
@pytest.mark.parametrize("length", [1, 2])
def test_a_phrase_in_two_places_is_neither_doubled_nor_lost(fewest, most, length):
    draw, tasks = random.Random(6), []
    for _ in range(200):
        found = words(draw, draw.randint(fewest, most))
        phrase, rest = found[:length], found[length:]
        places = draw.sample(range(len(rest) + 1), draw.randint(2, 4))
        tasks.append([" ".join([*rest[:place], *phrase, *rest[place:]]) for place in places])
    for number, text, _ in outcomes(tasks):
        assert sorted(text.split()) == sorted(tasks[number][0].split())


def test_two_phrases_that_moved_far_from_one_place_are_both_kept():
    found = words(random.Random(7), 254, ALPHABETS[0])
    first, second, rest = found[:2], found[2:4], found[4:]
    places = [(10, 200), (100, 10), (40, 130), (60, 160), (80, 180)]
    answers = []
    for one, other in places:
        own = list(rest)
        for place, phrase in sorted([(one, first), (other, second)], reverse=True):
            own[place:place] = phrase
        answers.append(" ".join(own))
    for _, text, _ in outcomes([answers]):
        assert sorted(text.split()) == sorted(found)


@pytest.mark.parametrize(
    "rivals", [["North Dakota", "South Carolina"], ["United States", "Canada"]]
)
def test_places_with_similar_names_are_not_mixed(rivals):
    draw = random.Random(14)
    for _, text, _ in outcomes([with_own_slips(draw, rivals * 2)[0] for _ in range(100)]):
        assert " ".join(word for word in text.split() if word.istitle()) in rivals


@pytest.mark.parametrize(("name", "least_gleu"), [("T1", 0.408), ("T2", 0.370)])
def test_translations_give_whole_answers(data_dir, name, least_gleu):
    data, truth = read_real(data_dir, name)
    texts = Consensus().fit_predict(data)
    assert set(texts.items()) <= set(zip(data["task"], data["text"], strict=True))
    pairs = ((normalised(truth[task]), normalised(texts[task])) for task in truth.index)
    assert np.mean([sentence_gleu([a.split()], b.split()) for a, b in pairs]) >= least_gleu


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\n\n", "\n- "])
def test_line_breaks_are_voted_on(line_break):
    draw, tasks, expected = random.Random(7), [], []
    for _ in range(100):
        won, lost = draw.sample([line_break, " "], 2)
        spaces = draw.sample([won] * 3 + [lost] * 2, 5)
        tasks.append(with_own_slips(draw, [f"left{space}right" for space in spaces])[0])
        expected.append(f"left{won}right")
    for number, text, _ in outcomes(tasks):
        assert expected[number] in text
        assert text.count("\n") == expected[number].count("\n")


@pytest.mark.parametrize(
    "pair",
    [
        ("[unclear]", "[/unclear]"),
        ("[del] ", " [/del]"),
        ("<i>", "</i>"),
        ('<hi a="b">', "</hi>"),
        "()",
    ],
)
def test_tags_stay_paired(pair):
    draw, tasks, (opening, closing) = random.Random(8), [], pair
    for _ in range(200):
        passage, middles = words(draw, 5), []
        for _ in range(draw.randint(2, 6)):
            own = list(passage)
            if draw.random() < 0.75:
                first, last = sorted(draw.choices(range(5), k=2))
                own[first] = opening + own[first]
                own[last] += closing
            middles.append(" ".join(own))
        tasks.append(with_own_slips(draw, middles)[0])
    for number, text, _ in outcomes(tasks):
        marks = re.findall(f"{re.escape(opening.strip())}|{re.escape(closing.strip())}", text)
        assert marks == [opening.strip(), closing.strip()] * (len(marks) // 2), tasks[number]


MARKED = [
    "-{}",
    "−{}",
    "+{}",
    ".{}",
    "{}%",
    "{} %",
    "${}",
    "{} €",
    "<{}",
    "> {}",
    "-${}",
    "{}'",
    "- {}",
]


def test_a_mark_that_changes_a_number_is_a_disagreement():
    numbers = [(form.format(number), number) for form in MARKED for number in ("5", "7106", "٧")]
    for _, _, confidence in outcomes([[*pair, *pair] for pair in numbers]):
        assert confidence <= 0.5001
    draw = random.Random(9)
    tasks = [with_own_slips(draw, [f"at: {it}" for it in (a, b, a)])[0] for a, b in numbers]
    for answers, (marked, _) in zip(tasks, numbers, strict=True):
        assert f"at: {marked} " in Consensus().fit_predict(frame([answers])).item()


@pytest.mark.parametrize("mode", ["vote", "select"])
def test_an_even_split_is_a_coin_toss(mode):
    draw = random.Random(10)
    tasks = [words(draw, draw.randint(2, 3)) * draw.randint(1, 4) for _ in range(200)]
    if mode == "vote":
        tasks += [["oak", "oak", "ash", "ash", "elm"], ["1921"] * 3 + ["1927"] * 3 + ["1821"]]
    tasks += [["-71.06", "71.06"], ["1921", "1927"] * 2, ["dry sandy slope", "oak woods"] * 2]
    for _, _, confidence in outcomes(tasks, mode=mode):
        assert confidence <= 0.5001


def test_an_even_split_in_a_long_text_shows_in_that_word():
    data = pd.concat([frame([with_own_slips(random.Random(0), ["oak", "ash"] * 2)[0]]), BACKGROUND])
    candidates = Consensus().fit(data).alignment("own0000").candidates
    assert candidates.query("chosen and word in ('oak', 'ash')")["probability"].item() <= 0.5001


@pytest.mark.parametrize("mode", ["vote", "select"])
def test_few_answers_are_not_confident(mode):
    draw = random.Random(11)
    texts = [" ".join(words(draw, draw.randint(1, 9))) for _ in range(40)]
    for _, _, confidence in outcomes([[text, "", " ", None, ""] for text in texts], mode=mode):
        assert confidence < 0.2
    one, two = (outcomes([[text] * count for text in texts], mode=mode) for count in (1, 2))
    assert all(a[2] <= b[2] for a, b in zip(one, two, strict=True))


@pytest.mark.parametrize("mode", ["vote", "select"])
@pytest.mark.parametrize("known", [1, 5, 30])
def test_workers_who_failed_the_gold_prove_nothing_by_agreeing(mode, known):
    pool = iter(words(random.Random(12), 200))
    truth = {task: next(pool) for task in range(known)}
    rows = [(task, worker, next(pool)) for task in truth for worker in "abc"]
    rows += [(task, worker, text) for task, text in truth.items() for worker in "xyz"]
    rows += [(-1, worker, "oak") for worker in "abc"] + [(-2, worker, "oak") for worker in "xyz"]
    data = pd.DataFrame(rows, columns=["task", "worker", "text"])
    confidence = Consensus(mode=mode).fit(data, truth).confidence_
    assert confidence[-1] < 0.5 < 0.8 < confidence[-2]


@pytest.mark.parametrize("mode", ["vote", "select"])
@pytest.mark.parametrize(
    ("answers", "text", "agreeing"),
    [
        (["", None, " ", "oak"], "", 3),
        (["", "", ""], "", 3),
        (["", "oak", "Oak "], "oak", 2),
        (["", "oak"], "oak", 1),
        (["", "", "red oak", "red oak", "red ash"], "red oak", 2),
    ],
)
def test_blanks_that_vote(mode, answers, text, agreeing):
    fitted = Consensus(mode=mode, blanks="vote").fit(frame([answers]))
    assert (fitted.texts_.item().strip().lower(), fitted.agreeing_.item()) == (text, agreeing)
    assert fitted.workers_["answers"].sum() == len(answers)
    assert (fitted.confidence_.item() > 0.5) == (2 * agreeing > len(answers)) or len(answers) == 5


def test_a_worker_who_leaves_fields_blank_loses_skill_where_blanks_vote():
    data = BACKGROUND.assign(text=BACKGROUND["text"].where(BACKGROUND["worker"] != "w00", ""))
    assert Consensus(blanks="vote").fit(data).skills_.idxmin() == "w00"


def test_agreeing_ignores_case_and_spacing_only():
    answers = ["1 1/2 Straße"] * 4 + [" 1  1 / 2\nSTRASSE", "11/2 Straße", "1 1/2 Straße."]
    assert Consensus().fit(frame([answers])).agreeing_.item() == 5


def test_short_values_are_voted_on_by_character():
    draw, tasks, codes = random.Random(13), [], []
    for _ in range(300):
        alphabet = draw.sample("ABCDEFGHJKLMNPQRSTUVWXYZ0123456789", 15)
        code, slips = "".join(alphabet[:10]), alphabet[10:]
        places = draw.sample(range(0, 10, 2), draw.randint(3, 5))
        edits = [
            draw.choice([slip, slip, "", code[at] + slip])
            for at, slip in zip(places, slips, strict=False)
        ]
        tasks.append(
            [code[:at] + edit + code[at + 1 :] for at, edit in zip(places, edits, strict=True)]
        )
        codes.append(code)
    for number, text, _ in outcomes(tasks):
        assert text == codes[number], tasks[number]


@pytest.mark.parametrize("name", ["macrofungi", "herbarium", "date", "species"])
def test_real_fields_keep_every_majority(data_dir, name):
    table = pd.read_csv(data_dir / "specimens" / f"{name}.csv", dtype=str, keep_default_na=False)
    for field in table.columns[2:]:
        texts = Consensus().fit_predict(table.rename(columns={field: "text"})).str.strip()
        typed = table[field].str.strip()
        shares = typed[typed != ""].groupby(table["task"]).value_counts(normalize=True)
        assert [pair for pair in shares.index[shares > 0.5] if texts[pair[0]] != pair[1]] == []


@pytest.mark.parametrize("field", ["date", "species"])
def test_real_fields_come_out_at_least_as_well_as_by_plurality(data_dir, field):
    answers, gold = (data_dir / "specimens" / f"{field}{end}.csv" for end in ("", "-expert"))
    found = crowdsift.evaluate(answers, gold, text=field, gold_text=field).set_index("method")
    assert found["wer"]["consensus"] <= found["wer"]["plurality"]


def numbers(text):
    return set(re.findall(r"\d+(?:(?:[.,:/-]| (?=\d{3}(?!\d)))\d+)*", text))


def with_a_slip(draw, text):
    place, digit = draw.randrange(len(text)), draw.choice("0123456789")
    return text[:place] + draw.choice([digit, "", digit + text[place]]) + text[place + 1 :]


def test_a_number_in_a_result_is_one_that_somebody_typed():
    draw, tasks = (
        random.Random(0),
        [["48", "138", "138", "180"], ["12 500", "13 500", "13 600", "12 700"]],
    )
    for _ in range(400):
        value = draw.choice(["{}{}", "{}.{}", "{} {}", "AB{}-{}"]).format(
            *draw.sample(range(100, 999), 2)
        )
        around = draw.choice(["{}", "{} kg", "we paid {} for the old mill by the river"])
        tasks.append([around.format(with_a_slip(draw, value)) for _ in range(draw.randint(2, 6))])
    for number, text, _ in outcomes(tasks):
        assert numbers(text) <= set().union(*map(numbers, tasks[number])), tasks[number]
    weighted = Consensus(worker_weights={3: 2.5}).fit_predict(
        frame(tasks[:1]).assign(worker=range(4))
    )
    assert weighted.iloc[0] in tasks[0]


def test_exactly_one_of_some_rival_numbers_survives():
    draw = random.Random(0)
    tasks = [["Ferry ticket 12.00 (return, same day)", "Ferry ticket, return, same day 12.50"]]
    for _ in range(300):
        sentence, count = words(draw, draw.randint(4, 14), ALPHABETS[0]), draw.randint(2, 4)
        places, prices = (
            draw.sample(range(len(sentence) + 1), count),
            draw.sample(range(1, 99), count),
        )
        tasks.append(
            [
                " ".join([*sentence[:at], f"{it}.50", *sentence[at:]])
                for at, it in zip(places, prices, strict=True)
            ]
        )
    for number, text, _ in outcomes(tasks):
        assert len(numbers(text)) == 1, tasks[number]


@pytest.mark.parametrize("marks", ["list items", "far apart", "lost ends"])
def test_stray_brackets_leave_a_long_text_to_the_vote(marks):
    draw = random.Random(0)
    truth = words(draw, 1500, ALPHABETS[0])
    plain = [[draw.choice(truth) if draw.random() < 0.1 else it for it in truth] for _ in range(5)]
    marked = [list(it) for it in plain]
    for worker, own in enumerate(marked):
        for start in range(20, 1400, 50) if marks == "lost ends" else [20]:
            own[start] = "(" * (marks != "lost ends" or draw.random() > 0.3) + own[start]
            own[start + 2] += ")" * (marks != "lost ends" or draw.random() > 0.3)
        own[3] += ")" * (marks != "lost ends" and worker < 3)
        own[40] += ")" * (marks != "lost ends" and worker > 1)
    if marks == "far apart":
        marked[0][1], marked[0][-1] = "[" + marked[0][1], marked[0][-1] + "]"
    found = Consensus().fit_predict(frame([list(map(" ".join, it)) for it in (plain, marked)]))
    errors = crowdsift.word_error_rate([" ".join(truth)] * 2, found, average=None, normalize=True)
    assert errors[1] <= errors[0] + 0.005 < 0.02
    if marks == "list items":
        assert (found.iloc[1].count("("), found.iloc[1].count(")")) == (1, 3)


@pytest.mark.parametrize("second", ["Red Hill", "red hill."])
def test_two_equal_answers_of_three_are_likelier_right_than_wrong(second):
    draw = random.Random(0)
    clean = [[" ".join(words(draw, 2, ALPHABETS[0]))] * 3 for _ in range(200)]
    fitted = Consensus().fit(
        frame([["Red Hill", second, "Red Hill north of the old mill"], *clean])
    )
    assert fitted.texts_.iloc[0] in ("Red Hill", second)
    assert fitted.confidence_.iloc[0] > 0.5
