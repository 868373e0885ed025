"""The corrections to a set of files, merged from their results folder and the user's data folder."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from filelock import FileLock

from napari_gametes.core.corrections import Correction
from napari_gametes.study.corrections.journal import Journal, Step, save_error, sorted_steps
from napari_gametes.study.frame_metadata import FrameMetadata, is_provisional
from napari_gametes.study.user_data import UserJournals

_LOCK = ".corrections.lock"
_LOCK_WAIT_S = 10  # a window holds the lock for milliseconds
_MAX_LISTED_LINES = 5


@dataclass(frozen=True)
class FileContent:
    """The keys by which a file's corrections are looked up.

    Attributes
    ----------
    metadata : sequence of FrameMetadata
        One for each frame.
    first_release_name, starts_empty
        For corrections from release 0.1.0. See `study.migrations`.
    """

    metadata: Sequence[FrameMetadata]
    first_release_name: str = ""
    starts_empty: bool = False

    @property
    def pixel_sizes(self) -> set[float | None]:
        """The pixel sizes in µm that the file states for its frames."""
        return {metadata.pixel_size for metadata in self.metadata}


class _History:
    """The steps made to one image, from all journals. Adding a newer step costs the same however many there are.

    Attributes
    ----------
    steps : dict of Step to None
        An ordered set, oldest first.
    in_effect : list of Step
        The steps that hold corrections and were not undone.
    """

    def __init__(self) -> None:
        self.steps: dict[Step, None] = {}
        self.in_effect: list[Step] = []
        self._undone: set[int | None] = set()
        self._placed: dict[tuple[str, int], dict[int, list[Correction]]] = {}

    def add(self, steps: Iterable[Step]) -> bool:
        """Add steps, and return whether any was new."""
        new = [step for step in sorted_steps(steps) if step not in self.steps]
        if not new:
            return False
        are_newest = not self.steps or next(reversed(self.steps)).number <= new[0].number
        if not are_newest:
            new, self.steps, self.in_effect = sorted_steps([*self.steps, *new]), {}, []
        self.steps |= dict.fromkeys(new)
        if undone := {step.undo for step in new} - {None}:
            self._undone |= undone
            self.in_effect = [step for step in self.in_effect if step.number not in undone]
        self.in_effect += [step for step in new if step.corrections and step.number not in self._undone]
        return True

    def corrections_in(self, file: str, frame: int, steps: Iterable[Step]) -> list[Correction]:
        """Return some steps' corrections, assigned to a frame. Repeated calls return the same objects."""
        placed = self._placed.setdefault((file, frame), {})
        corrections = []
        for step in steps:
            if id(step) not in placed:  # no step is ever dropped, and hashing one would read all its vertices
                placed[id(step)] = step.corrections_in(file, frame)
            corrections += placed[id(step)]
        return corrections


class CorrectionStore:
    """The corrections to some `files`, which are given by their names in the tables.

    Corrections belong to an image's content, so identical frames have the same corrections whatever their file's name.
    They are read from the `user`'s journals and from the journal of a results folder, if there is one.
    Nothing is written until a correction is made or `attach_journal` is called.
    """

    def __init__(self, files: Mapping[str, FileContent], user: UserJournals, folder_journal: Journal | None) -> None:
        self._user = user
        self._folder_journal = folder_journal
        self._content_hashes: dict[str, list[str]] = {}
        self._files_by_hash: dict[str, set[str]] = {}
        self._current_hashes: dict[str, set[str]] = {}  # by any hash that a journal may use for an image
        self._provisional_hashes: dict[str, set[str]] = {}  # by an image's current hash
        self._histories: dict[str, _History] = {}
        self._steps_read: dict[Journal, int] = {}
        self._last_number = 0
        self._made_here: set[int] = set()
        self.include(files)

    def include(self, files: Mapping[str, FileContent]) -> None:
        """Load the corrections to some files, under every hash that their images have had."""
        for name, file in files.items():
            hashes = [metadata.content_hash for metadata in file.metadata]
            self._content_hashes[name] = hashes
            for metadata in file.metadata:
                self._files_by_hash.setdefault(metadata.content_hash, set()).add(name)
                self._provisional_hashes.setdefault(metadata.content_hash, set()).update(
                    filter(is_provisional, metadata.former_hashes)
                )
                for known_hash in (metadata.content_hash, *metadata.former_hashes):
                    self._current_hashes.setdefault(known_hash, set()).add(metadata.content_hash)
            self._merge(self._user.first_release_steps(file.first_release_name, name, hashes, file.starts_empty))
        self._steps_read.clear()  # steps that were skipped before may apply to these files
        self.refresh()

    def corrections_of(self, file: str) -> dict[int, list[Correction]]:
        """Return the corrections to each frame of a file that were not undone, oldest first."""
        return {
            frame: history.corrections_in(file, frame, history.in_effect)
            for frame, content_hash in enumerate(self._content_hashes[file])
            if (history := self._histories.get(content_hash)) and history.in_effect
        }

    def has_history(self, file: str, frame: int) -> bool:
        """Return whether the user has ever corrected a frame's image, even if all of it was undone."""
        return self._content_hashes[file][frame] in self._histories

    def history(self, file: str, frame: int) -> list[Correction]:
        """List every correction that was ever made to a frame's image, undone ones too."""
        history = self._histories.get(self._content_hashes[file][frame])
        return history.corrections_in(file, frame, list(history.steps)) if history else []

    def count(self) -> int:
        """Count the corrections to the files' images that were not undone."""
        return sum(len(step.corrections) for step in self._in_effect())

    def orphaned_corrections(self) -> list[Correction]:
        """List the results folder's corrections whose image is in none of the files."""
        if self._folder_journal is None:
            return []
        steps = self._folder_journal.steps
        # A step is stored once for each hash that its image has had, and may have been undone under any.
        placed = {step.corrections for history in self._histories.values() for step in history.steps}
        undone = {step.undo for step in steps}
        others = {step.corrections: step for step in steps if step.corrections not in placed}
        kept = [step for step in sorted_steps(others.values()) if step.number not in undone]
        return [correction for step in kept for correction in step.corrections_in(step.file, step.frame)]

    def damage_warnings(self) -> list[str]:
        """Return a warning for each journal that has unreadable lines."""
        warnings = []
        for journal in filter(None, [self._folder_journal, *self._user.opened]):
            if lines := journal.damaged_lines:
                listed = ", ".join(map(str, lines[:_MAX_LISTED_LINES])) + (
                    ", ..." if len(lines) > _MAX_LISTED_LINES else ""
                )
                warnings.append(
                    f"Damaged lines in {journal.path}: {len(lines)} (line {listed}). "
                    "Corrections on them may be lost: check those cells, and then delete the lines."
                )
        return warnings

    def refresh(self) -> set[str]:
        """Read what other windows and runs have saved, and return the files whose corrections have changed."""
        journals = [
            self._user.journal(content_hash)
            for content_hash in self._user.corrected_images() & self._current_hashes.keys()
        ]
        return self._read(filter(None, [self._folder_journal, *journals]))

    def attach_journal(self, journal: Journal) -> int:
        """Merge with a results folder's journal, and write there too from now on.

        Return the number of corrections in effect that were new to the journal.
        """
        self._folder_journal = journal
        self.refresh()
        if not self._histories:
            return 0
        with _locked(journal.path.parent):
            self._read([journal])
            had = {step.corrections for step in journal.steps}
            journal.append_new(sorted_steps(step for history in self._histories.values() for step in history.steps))
        return sum(len(step.corrections) for step in self._in_effect() if step.corrections not in had)

    def record(self, corrections: Sequence[Correction]) -> set[str]:
        """Save corrections as one action, and return the files whose corrections have changed."""
        by_image: dict[str, list[Correction]] = {}
        for correction in corrections:
            by_image.setdefault(self._content_hashes[correction.file][correction.frame], []).append(correction)
        with self._writing(by_image) as changed:
            action = self._next_number()
            numbers = count(action)
            for content_hash, own in by_image.items():
                numbered = tuple(replace(each, file="", frame=0, number=next(numbers)) for each in own)
                changed |= self._save(Step(action, content_hash, numbered, file=own[0].file, frame=own[0].frame))
        self._made_here.add(action)
        return changed

    def undo(self) -> set[str]:
        """Undo the last action, and return the files whose corrections have changed.

        Actions made through this store come first, so that a window does not undo another's work before its own.
        """
        current = self._in_effect()
        numbers = {step.number for step in current}
        if not numbers:
            return set()
        action = max(numbers.intersection(self._made_here) or numbers)
        steps = [step for step in current if step.number == action]
        with self._writing(step.content_hash for step in steps) as changed:
            number = self._next_number()
            for step in steps:
                changed |= self._save(replace(step, number=number, corrections=(), undo=action))
        return changed

    @contextmanager
    def _writing(self, hashes: Iterable[str]) -> Iterator[set[str]]:
        """Lock the journals of some images and read their new steps. Yield the set of files that this changed."""
        with ExitStack() as locks:
            journals = [self._user.journal(content_hash) for content_hash in hashes if not is_provisional(content_hash)]
            if self._folder_journal:
                locks.enter_context(_locked(self._folder_journal.path.parent))
                journals.append(self._folder_journal)
            locks.enter_context(_locked(self._user.folder))
            yield self._read(journals)

    def _in_effect(self) -> list[Step]:
        return [step for history in self._histories.values() for step in history.in_effect]

    def _read(self, journals: Iterable[Journal]) -> set[str]:
        """Merge the steps that have not been read from some journals yet, and return the files that this changed."""
        changed = set()
        for journal in journals:
            journal.refresh()
            changed |= self._merge(journal.steps[self._steps_read.get(journal, 0) :])
            self._steps_read[journal] = len(journal.steps)
        return changed

    def _next_number(self) -> int:
        """Return the time in microseconds, or a number above all known ones if the clock has been set back."""
        folder_journal = self._folder_journal.last_number if self._folder_journal else 0
        return max(time.time_ns() // 1000, self._last_number + 1, folder_journal + 1)

    def _save(self, step: Step) -> set[str]:
        """Write a step, with any earlier ones of its image that a journal lacks, so that each journal is complete."""
        earlier = self._histories[step.content_hash].steps if step.content_hash in self._histories else {}

        def write(journal: Journal, *also: Step) -> None:
            # The journal has been read, so if it has as many steps of the image, it has the same ones.
            is_complete = journal.step_counts[step.content_hash] == len(earlier)
            journal.append_new([*(() if is_complete else earlier), step, *also])

        if self._folder_journal:
            # A record from release 0.1.0 knows its image only by name once the file is gone.
            write(
                self._folder_journal,
                *(replace(step, content_hash=name) for name in sorted(self._provisional_hashes[step.content_hash])),
            )
        if not is_provisional(step.content_hash):
            write(self._user.journal(step.content_hash))
        return self._merge([step])

    def _merge(self, steps: Iterable[Step]) -> set[str]:
        """Add the steps that apply to these files' images, and return the files for which any is new."""
        by_image: dict[str, list[Step]] = {}
        for step in steps:
            for content_hash in self._current_hashes.get(step.content_hash, ()):
                by_image.setdefault(content_hash, []).append(replace(step, content_hash=content_hash))
                self._last_number = max(self._last_number, step.last_number)
        changed = set()
        for content_hash, new in by_image.items():
            if self._histories.setdefault(content_hash, _History()).add(new):
                changed |= self._files_by_hash[content_hash]
        return changed


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock a folder against other windows and runs that write corrections."""
    lock = FileLock(folder / _LOCK, timeout=_LOCK_WAIT_S)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise save_error(folder, error) from error
    try:
        yield
    finally:
        lock.release()
