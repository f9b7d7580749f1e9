"""python -m benches [--quick] [SECTION ...]"""

import argparse
import warnings

from benches import (
    aggregation,
    artifacts,
    batches,
    comparisons,
    kinds,
    labels,
    quality,
    shapes,
    shortcuts,
    startup,
)
from benches.tables import printing_tables

SECTIONS = [
    aggregation.embedding_methods,
    aggregation.text_methods,
    quality.all_methods,
    labels.label_speed,
    labels.label_quality,
    labels.few_answers,
    labels.label_memory,
    kinds.kind_quality,
    kinds.span_speed,
    kinds.kind_growth,
    comparisons.bradley_terry,
    comparisons.other_classes,
    batches.daily_batches,
    batches.one_task,
    shapes.million_answers,
    shapes.odd_shapes,
    startup.whole_processes,
    startup.whole_audits,
    artifacts.compute_against_variationist,
    artifacts.other_scripts,
    artifacts.current_tokenizers,
    artifacts.all_labels_against_one,
    artifacts.ngram_memory,
    artifacts.two_threads,
    artifacts.hard_shapes,
    artifacts.against_tokenizers,
    shortcuts.model_against_scikit_learn,
    shortcuts.choices_against_scikit_learn,
    shortcuts.near_copies,
    shortcuts.remedies,
]

names = [section.__name__ for section in SECTIONS]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", help=f"of {', '.join(names)}; all by default")
parser.add_argument("--quick", action="store_true", help="small inputs, to see that it runs")
arguments = parser.parse_args()
for unknown in set(arguments.sections) - set(names):
    parser.error(f"there is no section {unknown}")
# The peers warn of pandas' future at every call.
warnings.simplefilter("ignore", FutureWarning)
warnings.filterwarnings("ignore", "some workers seem to copy")
with printing_tables():
    for section in SECTIONS:
        if section.__name__ in (arguments.sections or names):
            section(arguments.quick)
