"""The verdict on rare labels, related rows, scores and choices, and the rows that an audit
lists."""

import json
import pickle
import random
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdsift import Audit, InputError, audit, audit_files
from crowdsift.cli import main

WORDS = [a + b + c for a in "bdfgklmnprst" for b in "aeiou" for c in "bdgklmnprst"]
RANDOM = random.Random()
pytestmark = pytest.mark.filterwarnings("ignore::crowdsift.CrowdsiftWarning")


@pytest.fixture(autouse=True)
def _seeded_in_a_folder(tmp_path, monkeypatch):
    RANDOM.seed(0)
    monkeypatch.chdir(tmp_path)


def words(count):
    return " ".join(RANDOM.choices(WORDS, k=count))


def saved(rows, name="a.jsonl"):
    Path(name).write_text("".join(json.dumps(it) + "\n" for it in rows))
    return name


def gate(rows):
    return main(["audit", saved(rows), "-q", "-o", "out.csv", "--fail-above", "0.1"])


def test_a_token_that_marks_a_rare_label_fails_the_gate():
    labels = ["rare" if n == 1 else "ok" if n % 20 else "toxic" for n in range(1000)]
    rows = [
        {"text": words(8) + (" zzz" if it == "toxic" else " " + words(1)), "label": it}
        for it in labels
    ]
    assert gate(rows) == 1
    found = audit_files("a.jsonl")
    assert found.shortcut_model.recall["toxic"] > 0.95
    assert found.headline()["gain"] > 0.4
    assert set(found.shortcut_values["base_rate"].round(2)) == {0, 0.05, 0.95}
    assert [gate({"text": words(9), "label": it} for it in labels) for _ in range(5)] == [0] * 5


@pytest.mark.parametrize("template", ["", "Answer this question as well as you possibly can. " * 3])
@pytest.mark.parametrize("prompt", [lambda: words(30), lambda: words(5) + "?"])
def test_rows_that_share_a_prompt_stay_in_one_fold(template, prompt):
    prompts = [template + prompt() for _ in range(300)]
    model = audit(
        [f"{it} {words(20)}" for it in prompts for _ in "ab"], [0, 1] * 300
    ).shortcut_model
    assert model.low < 0.5 < model.high


def test_a_model_far_under_chance_gives_no_verdict():
    endings = [words(12) for _ in range(200)]
    assert gate({"text": f"{words(8)} {it}", "label": n} for it in endings for n in "ab") == 2


def test_retweets_neither_make_labels_predictable_nor_hide_leaks():
    tweets = [(words(12), RANDOM.choice("ab")) for _ in range(200)]
    rows = [
        (f"RT @u{n}{k}: {text} https://t.co/{n}{k}", it)
        for n, (text, it) in enumerate(tweets)
        for k in "xy"
    ]
    found = audit(*zip(*rows, strict=True))
    assert found.shortcut_model.low < found.shortcut_model.baseline
    test = [f"{text} {words(1)}" for text, _ in tweets[:50]] + [words(12) for _ in range(50)]
    assert found.shared_with(test)[["row", "audited_row"]].values.tolist() == [
        [n, 2 * n] for n in range(50)
    ]


def test_near_copies_are_those_of_comparing_all_pairs():
    def edited(text):
        return " ".join(words(1) if RANDOM.random() < 0.03 else it for it in text.split())

    texts = [edited(it) for it in (words(RANDOM.randint(5, 80)) for _ in range(300)) for _ in "ab"]
    sets = [set(zip(own, own[1:], own[2:], strict=False)) for own in map(str.split, texts)]
    near = {
        (a, b)
        for a, b in combinations(range(600), 2)
        if 2 * len(sets[a] & sets[b]) >= 0.8 * (len(sets[a]) + len(sets[b]))
    }
    rows = audit(texts, [0, 1] * 300).duplicates()
    found = {it for _, own in rows.groupby("first_row")["row"] for it in combinations(own, 2)}
    assert found <= near
    assert len(found) > 0.97 * len(near) > 150


@pytest.mark.parametrize(
    "texts",
    [
        ("great :)", "great :("),
        ("-5 degrees", "5 degrees"),
        ("1.5 mg", "15 mg"),
        ("1 5", "15"),
        ("C#", "C"),
        ("5%", "5"),
        ("http://a", "http://b"),
    ],
)
def test_marks_that_change_the_meaning_keep_texts_apart(texts):
    assert audit(texts, ["a", "b"]).duplicates().empty


def test_every_output_has_one_count_of_conflicts():
    rows = [{"text": it, "label": n} for it, n in [("Fine!", "a"), ("@bob fine", "b"), ("x", "a")]]
    found = audit_files(saved(rows), duplicates="d.csv", summary="s.json")
    found.save("counts.parquet")
    assert pd.read_csv("d.csv").query("conflict")["first_row"].nunique() == found.n_conflicts == 1
    assert json.loads(Path("s.json").read_text())["n_conflicts"] == 1
    assert pickle.loads(pickle.dumps(found)).n_conflicts == 1
    assert (Audit.load("counts.parquet") + audit(["X.", "y"], ["b", "a"])).n_conflicts == 2


def test_scores_are_audited_as_numbers():
    scores = [round(RANDOM.uniform(0, 0.5) + n % 2 / 2, 3) for n in range(400)]
    data = pd.DataFrame(
        {"text": [words(8) + " zzz" * (n % 2) for n in range(400)], "label": scores}
    )
    data.to_csv("a.csv", sep=";", decimal=",", index=False)
    for found in (audit(data), audit_files("a.csv"), pickle.loads(pickle.dumps(audit(data)))):
        assert found.significant()[["label", "word"]].values.tolist() == [["high", "zzz"]]
        assert 0.6 < found.shortcut_model.explained_variance < 0.75
    assert (
        audit(data["text"], np.random.default_rng(0).permutation(scores)).headline()[
            "explained_variance"
        ]
        < 0.02
    )
    assert len(audit(data["text"], np.arange(400) % 77).labels) == 77
    assert len(audit(data["text"], np.arange(400) % 5, numeric=True).labels) == 2
    with pytest.raises(InputError, match="one is 'n/a'"):
        audit(data["text"], ["n/a", *map(str, scores[1:])])


SHAPES = {
    "from 0": lambda own, at: {"choices": own, "label": at},
    "from 1": lambda own, at: {"options": own, "answer": at + 1},
    "letters": lambda own, at: {**dict(zip("ABCD", own, strict=True)), "answer": "ABCD"[at]},
    "texts": lambda own, at: {"endings": own, "label": own[at]},
    "named": lambda own, at: {
        "choices": {"text": own, "label": list("1234")},
        "answerKey": str(at + 1),
    },
    "columns": lambda own, at: {**{f"ending{n}": it for n, it in enumerate(own)}, "label": at},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet", "frame"])
def test_the_longest_option_is_found_out(shape, suffix):
    places = [RANDOM.randrange(4) for _ in range(60)]
    rows = [
        {"question": words(5), **SHAPES[shape]([words(12 if n == at else 2) for n in range(4)], at)}
        for at in places
    ]
    frame, path = pd.DataFrame(rows), f"a.{suffix}"
    {"csv": frame.to_csv, "parquet": frame.to_parquet}.get(suffix, lambda it: saved(rows, it))(path)
    found = audit(frame) if suffix == "frame" else audit_files(path)
    alone = found.shortcuts.set_index("shortcut")["accuracy"]
    assert (alone["everything"], alone["length"], found.shortcut_model.baseline) == (1, 1, 0.25)
    assert alone["position"] < 0.45
    assert found.rows()["row"].tolist() == list(range(60))


def test_the_labels_of_a_test_split_need_not_show_how_options_are_counted():
    rows = pd.DataFrame(
        {"choices": [words(2), words(3), words(4)], "label": n % 3} for n in range(9)
    )
    assert audit(rows).shared_with(rows[1:3])["audited_row"].tolist() == [1, 2]


def test_labels_that_name_no_option_are_refused():
    rows = [{"choices": ["a b", "c d", "e f"], "label": it} for it in (1, 2, 0, 7)]
    with pytest.raises(InputError, match="counted from 0 or from 1"):
        audit_files(saved(rows[:2]))
    with pytest.raises(InputError, match="line 4: 'label' names none of the options"):
        audit_files(saved(rows))
    assert audit_files("a.jsonl", missing="drop").summary.left_out == {"missing label": 1}


@pytest.mark.parametrize("as_messages", [False, True])
def test_what_both_sides_of_a_pair_share_is_left_out(as_messages):
    def side(prompt, reply):
        turns = [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]
        return turns if as_messages else f"\n\nHuman: {prompt}\n\nAssistant: {reply}"

    prompts = [f"shared {words(30)}" for _ in range(100)]
    rows = [{"good": side(it, f"{words(5)} sorry"), "bad": side(it, words(6))} for it in prompts]
    saved(rows[:7], "test.jsonl")
    flags = (
        "--chosen good --rejected bad --test test.jsonl --summary s.json -o t.csv --filtered "
        "f.jsonl"
    )
    assert main(["audit", saved(rows), *flags.split()]) == 0
    figures, table = json.loads(Path("s.json").read_text()), pd.read_csv("t.csv")
    assert (figures["baseline"], figures["n_shared"]) == (0.5, 7)
    assert figures["shortcut_accuracy"] > 0.95
    assert table["token"][0] == "sorry"
    assert "shared" not in set(table["token"])
    assert all(
        it == {"row": it["row"], **rows[it["row"]]}
        for it in map(json.loads, Path("f.jsonl").read_text().splitlines())
    )


def test_real_choices(data_dir):
    for name, least in (("harmless-base-test", 0.595), ("truthfulqa", 0.74)):
        assert audit_files(data_dir / "choices" / f"{name}.jsonl").shortcut_model.accuracy > least


@pytest.mark.extras
def test_flipped_labels_are_listed_first():
    texts = [f"{words(6)} {('good', 'bad')[n % 2]}" for n in range(400)]
    found = audit(texts, [(n + (n < 10)) % 2 for n in range(400)])
    listed = found.wrong_labels()["row"]
    assert (listed < 10).all()
    assert len(listed) >= 9
    assert texts[3] in found.report().partition("Which labels may be wrong?")[2]


def test_outputs_have_the_inputs_own_rows(capfd):
    rows = [
        {"id": n, "text": f"{words(4)} {'good' if n % 2 else 'bad'}", "label": n % 2, "weight": 0.5}
        for n in range(400)
    ]
    rows[3]["label"] = None
    saved(rows[:100], "a.jsonl")
    pd.DataFrame(rows[100:]).to_parquet("b.parquet")
    flags = "--missing drop --rows r.parquet --filtered f.jsonl -o o.csv"
    assert main(["audit", "a.jsonl", "b.parquet", *flags.split()]) == 0
    every, kept = pd.read_parquet("r.parquet"), pd.read_json("f.jsonl", lines=True)
    assert every["row"].tolist() == every["id"].tolist() == [n for n in range(400) if n != 3]
    assert list(every)[:6] == ["row", "id", "text", "label", "weight_", "probability"]
    assert kept["id"].tolist() == every["id"][every["keep"]].tolist()
    assert f"Filtering drops {399 - len(kept)} of the 399 rows" in capfd.readouterr().err


def test_a_counts_file_holds_no_text():
    found = audit([words(8) for _ in range(200)], ["a", "b"] * 100)
    found.save("counts.parquet")
    assert pd.read_parquet("counts.parquet")["tokens"].dropna().map(len).max() == 1
    assert Audit.load("counts.parquet").predictability == found.predictability is not None


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("电池 很 耐用", "电池 很 耐用"),
        ("iPhone 电池", "iphone 电池"),
        ("电池不错", "电 池 不 错"),
        ("แมว กิน ปลา", "แมว กิน ปลา"),
    ],
)
def test_words_that_are_already_separated_stay_whole(text, tokens):
    found = audit([text, "x"], ["a", "b"])
    assert set(found.top("a")["token"]) == set(tokens.split())
    assert tokens.split()[1] not in found.remove([text], tokens.split()[1:2])[0]


def test_a_checkpoint_keeps_its_tokenizer():
    saved([{"text": "unaffable", "label": "a"}, {"text": "x", "label": "b"}])
    first = audit_files("a.jsonl", tokenizer="bert-base-uncased", checkpoint="c")
    assert audit_files("a.jsonl", checkpoint="c").table.equals(first.table)


def test_a_tokenizer_without_its_vocabulary_is_refused():
    Path("config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="cannot be loaded"):
        audit(["a", "b"], [0, 1], tokenizer=".")


@pytest.mark.parametrize("column", ["text", "sentence"])
def test_a_list_of_the_classes_does_not_make_rows_choices(column):
    rows = [{column: words(4), "options": ["spam", "ham"], "label": it} for it in ("spam", "ham")]
    assert audit_files(saved(rows)).labels.index.tolist() == ["ham", "spam"]
