"""Reads the transcripts of speech recognisers: Kaldi's `text`, and NIST's TRN and CTM.

A reference may offer alternatives, of which the first is read.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdsift.tables._reader import TEXT, Chunk, Reader, counting_from, is_blank
from crowdsift.tables._sources import GOLD_FLAGS, Source
from crowdsift.tables._summary import ReadSummary

KALDI, TRN, CTM = "a Kaldi text file", "a TRN file", "a CTM file"
BLOCK_CHARACTERS = 4 << 20
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LINES = {
    KALDI: (r"^\s*(?P<task>\S+)\s*(?P<text>.*?)\s*$", "an id and then the words"),
    TRN: (
        r"^\s*(?P<text>.*?)\s*\(\s*(?P<task>[^()\s]+)(?:\s+-?[\d.]+)?\s*\)\s*$",
        "the words and then an id in parentheses",
    ),
    CTM: (
        rf"^\s*(?P<recording>\S+)\s+(?P<channel>\S+)\s+(?P<start>{_NUMBER}|\*)\s+(?:{_NUMBER}|\*)"
        rf"\s+(?P<text>\S+)(?:\s+(?:(?P<confidence>{_NUMBER})|NA)(?:\s.*)?)?\s*$",
        "a recording, channel, start, duration, word and perhaps a confidence",
    ),
}
OPTIONAL_WORD = r"\(([^()\s]+)\)"
# A word may be followed by tags, each after a semicolon.
_TAGS = r"([^\s\\;]);\S+"
_ALTERNATIVES = r"\{([^{}/]*)/[^{}]*\}"


def sniff(lines: Sequence[str]) -> str | None:
    """Tell which kind of transcript these first lines are from, if from any."""
    lines = [line for line in lines if line.strip() and not line.startswith(";;")]
    # Lines that all have as many of one delimiter are a table. Prose has a space after a comma.
    counts = ({len(re.findall(mark, line)) for line in lines} for mark in (",(?! )", ";", r"\|"))
    is_table = any(len(own) == 1 and 0 not in own for own in counts)
    if not lines or is_table:
        return None
    if all(re.match(_LINES[CTM][0], line) for line in lines):
        return CTM
    if any("\t" in line for line in lines):
        return None
    if all(re.match(_LINES[TRN][0], line) for line in lines):
        return TRN
    has_ids = all(re.match(r'[^\s,;|"]*\d[^\s,;|"]*( |$)', line) for line in lines)
    return KALDI if has_ids else None


class TranscriptReader(Reader):
    def __init__(self, source: Source, encoding: str | None, kind: str) -> None:
        self.source, self._encoding, self.title = source, encoding, kind
        self.names = ["task", "text"]
        if kind == CTM:
            self.names = ["recording", "channel", "text", "confidence"]

    def _parsed(self) -> Iterator[Chunk]:
        """Yield blocks of lines, whose one column is a struct of each line's parts."""
        pattern, expected = _LINES[self.title]
        first = 1
        with self.source.text(self._encoding) as stream:
            while lines := stream.readlines(BLOCK_CHARACTERS):
                cells = pc.utf8_trim(pa.array(lines, TEXT), "\ufeff\r\n")
                chunk = Chunk(self.source, {0: cells}, counting_from(first, "line"))
                first += len(lines)
                chunk = chunk.where(pc.invert(pc.or_(is_blank(cells), pc.starts_with(cells, ";;"))))
                chunk.columns[0] = pc.extract_regex(chunk.columns[0], pattern)
                chunk.raise_for(chunk.columns[0].is_null(), f"expected {expected}")
                yield chunk

    def chunks(self, columns: Sequence[int], summary: ReadSummary) -> Iterator[Chunk]:
        if self.title == CTM:
            yield from (chunk.select(columns) for chunk in self._recordings())
            return
        for chunk in self._parsed():
            tasks, texts = chunk.columns[0].field("task"), chunk.columns[0].field("text")
            if self.title == TRN:
                texts = _words(_first_alternatives(texts))
                # Which optional words a reference has is decided beside the answers.
                if self.source.flags != GOLD_FLAGS:
                    texts = pc.replace_substring_regex(texts, OPTIONAL_WORD, r"\1")
            yield Chunk(self.source, {0: tasks, 1: texts}, chunk.place).select(columns)

    def _recordings(self) -> Iterator[Chunk]:
        """Hold each recording's words until its last one, which in a sorted file is soon."""
        last_block: dict[str, int] = {}
        for number, chunk in enumerate(self._parsed()):
            recordings = pc.unique(chunk.columns[0].field("recording")).to_pylist()
            last_block |= dict.fromkeys(recordings, number)
        held: list[pa.Array] = []
        for number, chunk in enumerate(self._parsed()):
            words = pa.concat_arrays([*held, chunk.columns[0]])
            recordings = pc.unique(words.field("recording")).to_pylist()
            ended = pa.array([it for it in recordings if last_block[it] == number], TEXT)
            is_ended = pc.is_in(words.field("recording"), ended)
            held = [words.filter(pc.invert(is_ended))]
            if len(ended):
                yield self._joined(pa.Table.from_struct_array(words.filter(is_ended)))

    def _joined(self, words: pa.Table) -> Chunk:
        def numbers(name: str) -> pa.ChunkedArray:
            absent = pc.is_in(words[name], pa.array(["", "*"], TEXT))
            return pc.if_else(absent, None, words[name]).cast(pa.float64())

        text = pc.utf8_upper(words["text"]).to_numpy()
        is_marker = np.isin(text, ["<ALT_BEGIN>", "<ALT>", "<ALT_END>"])
        latest_marker = np.maximum.accumulate(np.where(is_marker, np.arange(len(text)), 0))
        unspoken = is_marker | (text[latest_marker] == "<ALT>") | np.isin(text, ["@", "<EPS>"])
        keys = ["recording", "channel"]
        columns = {key: words[key] for key in keys} | {"start": numbers("start")}
        columns["text"] = pc.if_else(unspoken, "", _words(words["text"]))
        columns["confidence"] = pc.if_else(unspoken, None, numbers("confidence"))
        ordered = pa.table(columns).sort_by([(key, "ascending") for key in (*keys, "start")])
        rows = ordered.group_by(keys, use_threads=False).aggregate(
            [("text", "list"), ("confidence", "mean")]
        )
        recordings, channels, lists, means = (it.combine_chunks() for it in rows.columns)
        texts = _single_spaced(pc.binary_join(lists, pa.scalar(" ", TEXT)))
        arrays = dict(enumerate((recordings, channels, texts, means)))
        return Chunk(self.source, arrays, lambda row: f"recording {recordings[row].as_py()!r}")


def _single_spaced(texts: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, " {2,}", " "))


def _words(texts: pa.Array) -> pa.Array:
    """Without their tags, and without `@`, which stands for no word."""
    texts = pc.replace_substring_regex(texts, _TAGS, r"\1")
    return _single_spaced(pc.replace_substring_regex(texts, r"(^|\s)(@(\s+|$))+", " "))


def _first_alternatives(texts: pa.Array) -> pa.Array:
    """Read `{ okay / ok }` as "okay". They can nest."""
    while pc.match_substring_regex(texts, _ALTERNATIVES).true_count:
        texts = _single_spaced(pc.replace_substring_regex(texts, _ALTERNATIVES, r"\1"))
    return texts
