import csv
import io
import json
import pickle

import pyarrow as pa
import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file exactly as given."""

    def write(content, name="answers.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def save_json(save):
    """Write records as JSON, JSON Lines or CSV, whichever the name says."""

    def write(records, name="export.json"):
        if name.endswith(".csv"):
            text = io.StringIO()
            writer = csv.DictWriter(text, dict.fromkeys(key for row in records for key in row))
            writer.writeheader()
            for row in records:
                nested = {k: json.dumps(v) for k, v in row.items() if isinstance(v, list | dict)}
                writer.writerow(row | nested)
            return save(text.getvalue(), name)
        if name.endswith(".jsonl"):
            return save("".join(json.dumps(record) + "\n" for record in records), name)
        return save(json.dumps(records), name)

    return write


@pytest.fixture
def rows():
    """List a scan's rows, which its pickled pieces must give as well."""

    def of(scan):
        table = scan.table()
        pieces = [pickle.loads(pickle.dumps(piece)) for piece in scan.pieces(1, split_text=True)]
        assert pa.concat_tables(piece.table() for piece in pieces).equals(table)
        return [list(row.values()) for row in table.to_pylist()]

    return of
