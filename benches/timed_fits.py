"""Times fits with whichever crowdsift is on the path: `ANSWERS EMBEDDINGS`.

Prints each method's seconds and results as JSON. It uses only what every release has.
"""

import json
import sys
from functools import partial

import numpy as np

import crowdsift
from benches.harness import median_seconds
from crowdsift.compat import crowdkit as compat

texts = crowdsift.read_answers(sys.argv[1])
texts.attrs = {}
embedded = texts.rename(columns={"text": "output"}).assign(embedding=list(np.load(sys.argv[2])))
found = {}
for name, method, data in [
    ("RASA", crowdsift.RASA(), embedded),
    ("HRRASA", compat.HRRASA(), embedded),
    ("ROVER", crowdsift.ROVER(str.split, " ".join), texts),
]:
    seconds, results = median_seconds(partial(method.fit_predict, data), 21)
    found[name] = seconds, list(results if data is texts else results["output"])
print(json.dumps(found))
