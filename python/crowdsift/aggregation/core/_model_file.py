"""Adds histories to a model file, so that nothing which the file holds is lost."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from crowdsift._engine.urls import Url, as_path
from crowdsift._engine.workspace import StrPath
from crowdsift._stored import models
from crowdsift.aggregation.core._batches import Room
from crowdsift.aggregation.core._history import History
from crowdsift.aggregation.core._method import SomeMethod
from crowdsift.errors import InputError
from crowdsift.tables import atomic_path, check_outputs, replacing_together


def read_model(path: StrPath) -> dict[str, History]:
    """Each field's history, by the field's name."""
    return {name: History(it) for name, it in models.read(path).items()}


def stored_name(fields: Mapping[str, History], name: str, kind: str) -> str | None:
    """The name under which a model has this field. Case plays no part, and a field that has no name
    goes with the only one of its kind."""
    same = [it for it in fields if it.strip().casefold() == name.strip().casefold()]
    if not same and len(fields) == 1 and "" in (name, *fields):
        same = [it for it in fields if fields[it]["kind"] == kind]
    return name if name in fields else next(iter(same), None)


def _overwritten(path: StrPath) -> InputError:
    return InputError(
        f"{path} holds another model, which this one cannot be added to, and saving would lose it. "
        "Pass it as --model or to load_model, or to start anew, remove it or name another file"
    )


def _merged(path: StrPath, method: SomeMethod, ours: History, theirs: History) -> History:
    """The file may hold batches that ours lacks, such as those of a run that has just ended."""
    if ours["kind"] != theirs["kind"] or not method.kind.is_same_question(ours, theirs):
        raise _overwritten(path)
    found, known = ours, theirs["batches"]
    if not known.keys() <= ours["batches"].keys():
        new = [it for it, counts in ours["batches"].items() if counts and it not in known]
        if not ours["recent"].keys() >= set(new):
            raise _overwritten(path)
        found = theirs
        for batch in new:
            room = Room.for_batch(method, found, batch, ours["recent"][batch]["sample"])
            found = found if room.is_held() else room.filled(method, batch, ours["recent"][batch])
    bans = {it: max(n, ours["bans"].get(it, 0)) for it, n in theirs["bans"].items()}
    return found.changed(bans=ours["bans"] | bans, field=ours["field"] or theirs["field"])


def _lock(path: Path | Url) -> AbstractContextManager[object]:
    from filelock import FileLock

    if isinstance(path, Url):
        return path.locked()
    target = Path(os.path.realpath(path))
    return FileLock(target.with_name(f".{target.name[:200]}.lock"))


@contextmanager
def saving(
    path: StrPath, learned: list[tuple[SomeMethod, History]], others: Mapping[str, History]
) -> Iterator[None]:
    """Adds the histories to whatever the file holds when the block ends. All outputs of the block
    get their names together. `others` are the remaining fields of the model that they came from."""
    check_outputs([path], [])
    with ExitStack() as stack, replacing_together():
        yield
        stack.enter_context(_lock(target := as_path(path)))
        has_model = target.is_file() and target.stat().st_size > 0
        fields = dict(others) | (read_model(path) if has_model else {})
        for method, history in learned:
            same = stored_name(fields, history["field"], history["kind"])
            if same is not None:
                history = _merged(path, method, history, fields[same])
            elif fields and "" in (history["field"], *fields):
                raise _overwritten(path)
            fields = {name: it for name, it in fields.items() if name != same}
            fields[history["field"]] = history
        with atomic_path(path) as partial:
            models.write(partial, fields)
