"""Times one cold pass of a rival tokenizer in its own environment: `NAME FOLDER THREADS`.

Prints the seconds and the number of tokens. Loading the tokenizer is not timed.
"""

import json
import sys
import time
from pathlib import Path

rival, folder, threads = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
texts = json.loads((folder / "texts.json").read_text())
if rival == "tokie":
    import numpy  # noqa: F401  (tokie would import it inside the timed call)
    import tokie

    encode = tokie.Tokenizer.from_json(str(folder / "tokenizer.json")).encode_batch_flat
else:
    import tokenizers

    tokenizers.set_max_threads(threads)
    encode = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile().encode_batch
started = time.perf_counter()
result = encode(texts, add_special_tokens=False)
seconds = time.perf_counter() - started
print(seconds, len(result[0]) if rival == "tokie" else sum(map(len, result)))
