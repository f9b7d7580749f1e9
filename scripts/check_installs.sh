#!/usr/bin/env bash
# Installs the wheel, the sdist and the committed tree, each into a clean environment outside the
# checkout, and runs `aggregate` and `audit` there. `make install-check` builds the wheel first.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
uv=$root/.venv/bin/uv

(cd "$root" && .venv/bin/maturin sdist --out "$work" 2>/dev/null)
# With the checkout's target folder, only the crate is compiled again, and not its dependencies.
export CARGO_TARGET_DIR=$root/target
cd "$work"
cp "$root"/examples/*.csv .

for source in "$root"/dist/crowdsift-*.whl "$work"/crowdsift-*.tar.gz "git+file://$root"; do
    rm -rf env ./*.html
    "$uv" venv --quiet --python "$root/.venv/bin/python" env
    # uv links the declared dependencies in a second, where pip would unpack them for a minute.
    "$uv" pip install --quiet --python env --requirements "$root/pyproject.toml" --extra report
    "$root/.venv/bin/python" -m pip --python env/bin/python install --quiet --no-cache-dir "$source"
    env/bin/crowdsift aggregate transcripts.csv --quiet --report answers.html |
        grep 'Please water the plants twice a week.' >/dev/null
    env/bin/crowdsift audit reviews.csv --tokenizer words --quiet --report audit.html | grep refund >/dev/null
    test -s answers.html -a -s audit.html
    echo "installed and ran: ${source##*/}"
done
