"""Draws docs/speed.svg from the table in docs/performance.md: python -m benches.chart"""

import math
import re

from benches.harness import ROOT
from benches.tables import SPEED

# Each bar's name, and how its row in the table of small inputs starts.
BARS = {
    "RASA, against crowd-kit": "RASA on",
    "HRRASA, against crowd-kit": "HRRASA on",
    "ROVER, against crowd-kit": "ROVER on",
    "Consensus, against crowd-kit's ROVER": "Consensus on",
    "Closest to average, against crowd-kit": "Closest to average on",
    "Lexical artifacts, against variationist": "Artifacts of one label",
}
LEFT, PER_TENFOLD, ROW = 290, 115, 30


def main() -> None:
    table = (ROOT / "docs" / "performance.md").read_text(encoding="utf-8")
    table = table.partition(SPEED.header)[2]
    bottom, parts = 40 + ROW * len(BARS), []
    for power in range(4):
        x = LEFT + power * PER_TENFOLD
        parts.append(f'<path d="M{x} 36V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{10**power:,}×</text>')
    for number, (name, start) in enumerate(BARS.items()):
        ratio = float(re.search(rf"\| {re.escape(start)}.*? ([\d,.]+)×", table)[1].replace(",", ""))
        y, width = 44 + ROW * number, round(PER_TENFOLD * math.log10(ratio))
        parts.append(f'<text x="{LEFT - 10}" y="{y + 15}" text-anchor="end">{name}</text>')
        parts.append(f'<rect x="{LEFT}" y="{y}" width="{width}" height="20" fill="#2a6aa5"/>')
        parts.append(f'<text x="{LEFT + width + 6}" y="{y + 15}">{ratio:,.0f}×</text>')
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{bottom + 28}" '
        'font-family="sans-serif" font-size="14" fill="#1c2128">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{LEFT}" y="22" font-weight="bold">Times faster on two cores (log scale)</text>',
        *parts,
        "</svg>\n",
    ]
    (ROOT / "docs" / "speed.svg").write_text("\n".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
