"""The corrections to some files, gathered from their results folder and from the user's own data folder."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from filelock import FileLock

from napari_gametes.core.corrections import Correction
from napari_gametes.study.corrections.journal import Journal, Step, in_order, not_saved
from napari_gametes.study.frame_metadata import FrameMetadata, is_provisional
from napari_gametes.study.user_data import UserJournals

_LOCK = ".corrections.lock"
_LOCK_WAIT_S = 10  # a window holds the lock for milliseconds
_LISTED_LINES = 5


@dataclass(frozen=True)
class FileContent:
    """What a file's corrections are found by.

    Attributes
    ----------
    metadata : sequence of FrameMetadata
        For each frame.
    first_release_name, starts_empty
        As `UserJournals.first_release_steps` takes them.
    """

    metadata: Sequence[FrameMetadata]
    first_release_name: str = ""
    starts_empty: bool = False

    @property
    def pixel_sizes(self) -> set[float | None]:
        """The pixel sizes in µm that the file states for its frames."""
        return {facts.pixel_size for facts in self.metadata}


class _History:
    """The steps made to one image, from all journals. Adding a newer step costs the same however many there are.

    Attributes
    ----------
    steps : dict of Step to None
        An ordered set, oldest first.
    in_effect : list of Step
        Those that hold corrections and were not undone.
    """

    def __init__(self) -> None:
        self.steps: dict[Step, None] = {}
        self.in_effect: list[Step] = []
        self._undone: set[int | None] = set()
        self._placed: dict[tuple[str, int], dict[int, list[Correction]]] = {}

    def add(self, steps: Iterable[Step]) -> bool:
        """Add steps, and return whether any was new."""
        new = [step for step in in_order(steps) if step not in self.steps]
        if not new:
            return False
        are_newest = not self.steps or next(reversed(self.steps)).number <= new[0].number
        if not are_newest:
            new, self.steps, self.in_effect = in_order([*self.steps, *new]), {}, []
        self.steps |= dict.fromkeys(new)
        if undone := {step.undo for step in new} - {None}:
            self._undone |= undone
            self.in_effect = [step for step in self.in_effect if step.number not in undone]
        self.in_effect += [step for step in new if step.corrections and step.number not in self._undone]
        return True

    def corrections_in(self, file: str, frame: int, steps: Iterable[Step]) -> list[Correction]:
        """Return some steps' corrections as those of a frame that holds the image, as the same objects each time."""
        placed = self._placed.setdefault((file, frame), {})
        corrections = []
        for step in steps:
            if id(step) not in placed:  # no step is ever dropped, and hashing one would read all its vertices
                placed[id(step)] = step.corrections_in(file, frame)
            corrections += placed[id(step)]
        return corrections


class CorrectionStore:
    """Corrections belong to an image's content, so frames with the same content have the same ones under any name.

    Nothing is written until a correction is made or `keep_in` is called.

    Parameters
    ----------
    files : mapping of str to FileContent
        By each file's name in the tables.
    user : UserJournals
        The user's own corrections.
    in_folder : Journal or None
        A results folder's.
    """

    def __init__(self, files: Mapping[str, FileContent], user: UserJournals, in_folder: Journal | None) -> None:
        self._user = user
        self._in_folder = in_folder
        self._content_hashes: dict[str, list[str]] = {}
        self._files_with: dict[str, set[str]] = {}
        self._known_as: dict[str, set[str]] = {}  # from any hash in a journal to the present ones that it means
        self._names_of: dict[str, set[str]] = {}  # an image's provisional hashes
        self._histories: dict[str, _History] = {}
        self._steps_read: dict[Journal, int] = {}
        self._last_number = 0
        self._made_here: set[int] = set()
        self.include(files)

    def include(self, files: Mapping[str, FileContent]) -> None:
        """Gather the corrections to some files, by every hash that their images have had."""
        for name, file in files.items():
            identities = [facts.content_hash for facts in file.metadata]
            self._content_hashes[name] = identities
            for facts in file.metadata:
                self._files_with.setdefault(facts.content_hash, set()).add(name)
                self._names_of.setdefault(facts.content_hash, set()).update(filter(is_provisional, facts.former_hashes))
                for identity in (facts.content_hash, *facts.former_hashes):
                    self._known_as.setdefault(identity, set()).add(facts.content_hash)
            self._merge(self._user.first_release_steps(file.first_release_name, name, identities, file.starts_empty))
        self._steps_read.clear()  # steps that were passed over may be about these files
        self.refresh()

    def of_file(self, file: str) -> dict[int, list[Correction]]:
        """Return the corrections to each frame of a file that were not undone, oldest first."""
        return {
            frame: history.corrections_in(file, frame, history.in_effect)
            for frame, identity in enumerate(self._content_hashes[file])
            if (history := self._histories.get(identity)) and history.in_effect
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

    def to_other_images(self) -> list[Correction]:
        """List the results folder's corrections whose image is in none of the files."""
        if self._in_folder is None:
            return []
        steps = self._in_folder.steps
        # A step stands once for each hash that its image has had, and may have been undone under any.
        placed = {step.corrections for history in self._histories.values() for step in history.steps}
        undone = {step.undo for step in steps}
        others = {step.corrections: step for step in steps if step.corrections not in placed}
        kept = [step for step in in_order(others.values()) if step.number not in undone]
        return [correction for step in kept for correction in step.corrections_in(step.file, step.frame)]

    def damage(self) -> list[str]:
        """Say which lines of the journals could not be read, in one sentence a journal."""
        sentences = []
        for journal in filter(None, [self._in_folder, *self._user.opened]):
            if lines := journal.damaged_lines:
                listed = ", ".join(map(str, lines[:_LISTED_LINES])) + (", ..." if len(lines) > _LISTED_LINES else "")
                sentences.append(
                    f"Damaged lines in {journal.path}: {len(lines)} (line {listed}). "
                    "Corrections on them may be lost: check those cells, and then delete the lines."
                )
        return sentences

    def refresh(self) -> set[str]:
        """Read what other windows and runs have saved, and return the files whose corrections have changed."""
        journals = [self._user.journal(picture) for picture in self._user.corrected_images() & self._known_as.keys()]
        return self._read(filter(None, [self._in_folder, *journals]))

    def keep_in(self, journal: Journal) -> int:
        """Merge with a results folder's journal, and write there too from now on.

        Returns how many of the corrections that are in effect the journal did not have.
        """
        self._in_folder = journal
        self.refresh()
        if not self._histories:
            return 0
        with _locked(journal.path.parent):
            self._read([journal])
            had = {step.corrections for step in journal.steps}
            journal.adopt(in_order(step for history in self._histories.values() for step in history.steps))
        return sum(len(step.corrections) for step in self._in_effect() if step.corrections not in had)

    def record(self, corrections: Sequence[Correction]) -> set[str]:
        """Save corrections as one action, and give the files whose corrections have changed."""
        by_picture: dict[str, list[Correction]] = {}
        for correction in corrections:
            by_picture.setdefault(self._content_hashes[correction.file][correction.frame], []).append(correction)
        with self._writing(by_picture) as changed:
            action = self._next_number()
            numbers = count(action)
            for picture, own in by_picture.items():
                numbered = tuple(replace(each, file="", frame=0, number=next(numbers)) for each in own)
                changed |= self._save(Step(action, picture, numbered, file=own[0].file, frame=own[0].frame))
        self._made_here.add(action)
        return changed

    def undo(self) -> set[str]:
        """Take back the last action, and give the files whose corrections have changed.

        That is the last one made through this store, so that a window does not undo another's work before its own.
        """
        current = self._in_effect()
        numbers = {step.number for step in current}
        if not numbers:
            return set()
        action = max(numbers.intersection(self._made_here) or numbers)
        steps = [step for step in current if step.number == action]
        with self._writing(step.picture for step in steps) as changed:
            number = self._next_number()
            for step in steps:
                changed |= self._save(replace(step, number=number, corrections=(), undo=action))
        return changed

    @contextmanager
    def _writing(self, pictures: Iterable[str]) -> Iterator[set[str]]:
        """Lock the journals of some pictures, and take in what is new in them. Give the files that this changed."""
        with ExitStack() as locks:
            journals = [self._user.journal(picture) for picture in pictures if not is_provisional(picture)]
            if self._in_folder:
                locks.enter_context(_locked(self._in_folder.path.parent))
                journals.append(self._in_folder)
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
        """Give an action a number by the clock, but after all known ones even if the clock has gone back."""
        in_folder = self._in_folder.last_number if self._in_folder else 0
        return max(time.time_ns() // 1000, self._last_number + 1, in_folder + 1)

    def _save(self, step: Step) -> set[str]:
        """Write a step, with any earlier ones of its image that a journal lacks, so that each journal is complete."""
        earlier = self._histories[step.picture].steps if step.picture in self._histories else {}

        def write(journal: Journal, *also: Step) -> None:
            # The journal has been read, so if it has as many steps of the image, it has the same ones.
            is_complete = journal.step_counts[step.picture] == len(earlier)
            journal.adopt([*(() if is_complete else earlier), step, *also])

        if self._in_folder:
            # A record from release 0.1.0 knows its image only by name once the file is gone.
            write(self._in_folder, *(replace(step, picture=name) for name in sorted(self._names_of[step.picture])))
        if not is_provisional(step.picture):
            write(self._user.journal(step.picture))
        return self._merge([step])

    def _merge(self, steps: Iterable[Step]) -> set[str]:
        """Add the steps that are about these files' images, and return the files for which any is new."""
        by_picture: dict[str, list[Step]] = {}
        for step in steps:
            for picture in self._known_as.get(step.picture, ()):
                by_picture.setdefault(picture, []).append(replace(step, picture=picture))
                self._last_number = max(self._last_number, step.last_number)
        changed = set()
        for picture, new in by_picture.items():
            if self._histories.setdefault(picture, _History()).add(new):
                changed |= self._files_with[picture]
        return changed


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other windows and runs from writing corrections in a folder."""
    lock = FileLock(folder / _LOCK, timeout=_LOCK_WAIT_S)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise not_saved(folder, error) from error
    try:
        yield
    finally:
        lock.release()
