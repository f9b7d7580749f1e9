"""Invented reports."""

import random

import numpy as np
import pandas as pd

from crowdsift._report import (
    AggregationReport,
    AnswerView,
    ArtifactView,
    AuditReport,
    Example,
    LabelView,
    Slot,
    TaskView,
)

MARKUP = "</script><img/src=x/onerror=a()>"
ARABIC = "وصل القطار إلى المحطة قبل الموعد بعشر دقائق"
CHINESE = "火 车 比 预 定 时 间 早 到 了 十 分 钟"
ENGLISH = (
    "the ferry to the outer islands leaves at a quarter past seven unless the harbour master "
    "decides that the swell is too high for a safe crossing and then it waits for the tide"
)
MISHEARD = {
    "ferry": "fairy",
    "outer": "other",
    "past": "to",
    "seven": "eleven",
    "swell": "well",
    "tide": "tied",
    "harbour": "",
    "المحطة": "المحط",
    "بعشر": "",
    "预": "约",
    "十": "四",
}


def task(name, text, certainty=0.5, answers=5, misheard=MISHEARD):
    chance = random.Random(name[-40:])
    words = text.split()
    slots, cells = [], [[] for _ in range(answers)]
    for index, word in enumerate(words):
        wrong = chance.sample(range(answers), chance.choice([1, 2])) if word in misheard else []
        slots.append(Slot(word, 1 - len(wrong) / answers))
        for row in range(answers):
            spelling = misheard[word] if row in wrong else word
            if spelling:
                cells[row].append((index, spelling, row not in wrong))
    views = [AnswerView(f"w{chance.randrange(300)}", chance.uniform(0.3, 2), row) for row in cells]
    return TaskView(name, text, certainty, slots, views)


def workers(count):
    chance = np.random.default_rng(0)
    answers = np.ceil(chance.lognormal(2.8, 1.3, count)).astype(int)
    rates = chance.beta(1.5, 9, count)
    return pd.DataFrame(
        {
            "worker": [f"w{index}" for index in range(count)],
            "answers": answers,
            "error_rate": rates,
            "uncertainty": np.sqrt(rates * (1 - rates) / (answers * 8)),
            "skill": 1 - rates,
        }
    )


def aggregation(**changes):
    url = "https://audio.example/recordings/2031/harbour-interviews/batch-04/segments/clip-{}.mp3"
    histogram = [0, 0, 0, 0, 0, 0, 1, 3, 6, 9, 17, 26, 41, 68, 104, 171, 262, 398, 611, 983]
    fields = {
        "sources": ["harbour-interviews.tsv"],
        "method": "consensus",
        "facts": [
            ("tasks", "2,700"),
            ("answers", "13,500"),
            ("workers", "300"),
            ("left out", "41"),
        ],
        "certainty_name": "confidence",
        "certainty_note": "Confidence is the expected share of a result's words that are right.",
        "histogram": histogram,
        "workers": workers(300),
        "tasks": [
            task(url.format(412), ENGLISH, 0.34),
            task(url.format(413), ARABIC, 0.37),
            task(url.format(977), CHINESE, 0.38),
            task("clip-18", "press the red button", 0.39, misheard={"red": MARKUP}),
        ],
    }
    return AggregationReport(**fields | changes)


def artifact(token, value, *texts, count=40, q_value=1e-9):
    examples = [Example(text, text.index(token), text.index(token) + len(token)) for text in texts]
    return ArtifactView(token, value, count, count + 14, value * 0.7, value * 12, q_value, examples)


def audit(**changes):
    delivery = [
        artifact("parcel", 0.96, "My parcel never came.", "Where is the parcel?", count=312),
        artifact("courier", 0.81, "The courier left it at the wrong door", count=1204),
        artifact("快递", 0.66, "😀 我的快递还没有到", count=95),
        artifact("الطرد", 0.52, "لم يصل الطرد حتى الآن!", count=61),
        artifact("kindly", 0.44, f"{MARKUP} kindly look into this", count=58),
        artifact("tuesday", 0.12, "It was due on tuesday", count=9, q_value=0.31),
        artifact("refund", -0.2, "No refund needed, just send it", count=3, q_value=0.02),
    ]
    fields = {
        "sources": ["support-tickets.csv"],
        "facts": [("texts", "9,400"), ("labels", "3"), ("duplicates with different labels", "12")],
        "measure": "score",
        "predictability": (0.714, 0.383, 1880),
        "total_labels": 3,
        "labels": [
            LabelView("late_delivery", 3600, delivery),
            LabelView("billing", 3300, [artifact("invoice", 0.9, "The invoice is wrong")]),
            LabelView("other", 2500, []),
        ],
    }
    return AuditReport(**fields | changes)
