"""The corrections to some files, gathered from their results folder and from the user's own data folder."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from filelock import FileLock

from napari_gametes.core.corrections import Correction
from napari_gametes.study.facts import FrameFacts, is_provisional
from napari_gametes.study.journal import Journal, Step, in_effect, in_order, not_saved
from napari_gametes.study.record import Record
from napari_gametes.study.user_data import UserJournals

_LOCK = ".corrections.lock"
_LOCK_WAIT_S = 10  # a window holds the lock for milliseconds
_LISTED_LINES = 5


@dataclass(frozen=True)
class FileContent:
    """What a file's corrections are found by.

    Attributes
    ----------
    facts : sequence of FrameFacts
        For each frame.
    first_release_name, starts_empty
        As `UserJournals.first_release_steps` takes them.
    """

    facts: Sequence[FrameFacts]
    first_release_name: str = ""
    starts_empty: bool = False

    @classmethod
    def from_record(cls, record: Record) -> "FileContent":
        """Take it from a file's record."""
        return cls(record.facts, record.first_release_name, starts_empty=not len(record.frames[0]))


class CorrectionStore:
    """Corrections belong to pictures, so frames with the same content have the same ones, under any name.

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
        self._identities: dict[str, list[str]] = {}
        self._files_with: dict[str, set[str]] = {}
        self._known_as: dict[str, set[str]] = {}  # from any identity in a journal to the present ones that it means
        self._names_of: dict[str, set[str]] = {}  # a picture's provisional identities
        self._steps: dict[str, list[Step]] = {}
        self._last_number = 0
        self._made_here: list[int] = []
        self.include(files)

    def include(self, files: Mapping[str, FileContent]) -> None:
        """Gather the corrections to some files, by every identity that their pictures have had."""
        for name, file in files.items():
            identities = [facts.identity for facts in file.facts]
            self._identities[name] = identities
            for facts in file.facts:
                self._files_with.setdefault(facts.identity, set()).add(name)
                self._names_of.setdefault(facts.identity, set()).update(filter(is_provisional, facts.former_identities))
                for identity in (facts.identity, *facts.former_identities):
                    self._known_as.setdefault(identity, set()).add(facts.identity)
            self._merge(self._user.first_release_steps(file.first_release_name, name, identities, file.starts_empty))
        self.refresh()

    def of_file(self, file: str) -> dict[int, list[Correction]]:
        """Give the corrections to each frame of a file that were not undone, oldest first."""
        by_frame: dict[int, list[Correction]] = {}
        for frame, identity in enumerate(self._identities[file]):
            for step in in_effect(self._steps.get(identity, ())):
                by_frame.setdefault(frame, []).extend(step.corrections_in(file, frame))
        return by_frame

    def has_history(self, file: str, frame: int) -> bool:
        """Tell whether a person has ever corrected a frame's picture, even if all of it was undone."""
        return self._identities[file][frame] in self._steps

    def history(self, file: str, frame: int) -> list[Correction]:
        """List every correction that was ever made to a frame's picture, undone ones too."""
        steps = self._steps.get(self._identities[file][frame], ())
        return [correction for step in steps for correction in step.corrections_in(file, frame)]

    def count(self) -> int:
        """Count the corrections to the files' pictures that were not undone."""
        return sum(len(step.corrections) for steps in self._steps.values() for step in in_effect(steps))

    def to_other_pictures(self) -> list[Correction]:
        """List the results folder's corrections whose picture is in none of the files."""
        if self._in_folder is None:
            return []
        steps = [step for own in self._in_folder.steps.values() for step in own]
        # A step stands once for each identity that its picture has had, and may have been undone under any.
        placed = {step.corrections for own in self._steps.values() for step in own}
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
        """Take in what other windows and runs have saved, and give the files whose corrections have changed."""
        journals = [self._user.journal(picture) for picture in self._user.corrected_pictures() & self._known_as.keys()]
        changed = set()
        for journal in filter(None, [self._in_folder, *journals]):
            journal.refresh()
            changed |= self._merge(step for own in journal.steps.values() for step in own)
        return changed

    def keep_in(self, journal: Journal) -> int:
        """Merge with a results folder's journal, and write there too from now on.

        Returns
        -------
        int
            How many of the corrections that are in effect it did not have.
        """
        self._in_folder = journal
        self.refresh()
        if not self._steps:
            return 0
        with _locked(journal.path.parent):
            self._merge(step for picture in journal.refresh() for step in journal.steps[picture])
            had = {step.corrections for own in journal.steps.values() for step in own}
            journal.adopt(in_order(step for own in self._steps.values() for step in own))
        current = [step for own in self._steps.values() for step in in_effect(own)]
        return sum(len(step.corrections) for step in current if step.corrections not in had)

    def record(self, corrections: Sequence[Correction]) -> set[str]:
        """Save corrections as one action, and give the files whose corrections have changed."""
        by_picture: dict[str, list[Correction]] = {}
        for correction in corrections:
            by_picture.setdefault(self._identities[correction.file][correction.frame], []).append(correction)
        with self._writing(by_picture) as changed:
            action = self._next_number()
            numbers = count(action)
            for picture, own in by_picture.items():
                numbered = tuple(replace(each, file="", frame=0, number=next(numbers)) for each in own)
                changed |= self._save(Step(action, picture, numbered, file=own[0].file, frame=own[0].frame))
        self._made_here.append(action)
        return changed

    def undo(self) -> set[str]:
        """Take back the last action, and give the files whose corrections have changed.

        That is the last one made through this store, so that a window does not undo another's work before its own.
        """
        current = [step for own in self._steps.values() for step in in_effect(own)]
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
            changed = set()
            for journal in journals:
                # A journal that was opened just now has nothing to refresh, but is new to this store all the same.
                new = journal.refresh() if journal is self._in_folder else journal.refresh() | journal.steps.keys()
                changed |= self._merge(step for picture in new for step in journal.steps[picture])
            yield changed

    def _next_number(self) -> int:
        """Give an action a number by the clock, but after all known ones even if the clock has gone back."""
        in_folder = self._in_folder.last_number if self._in_folder else 0
        return max(time.time_ns() // 1000, self._last_number + 1, in_folder + 1)

    def _save(self, step: Step) -> set[str]:
        """Write a step, with any earlier ones of its picture that a journal lacks, so that each stands by itself."""
        steps = [*self._steps.get(step.picture, ()), step]
        if self._in_folder:
            # A record from release 0.1.0 knows its picture only by name once the image is gone.
            by_name = [replace(step, picture=name) for name in sorted(self._names_of[step.picture])]
            self._in_folder.adopt([*steps, *by_name])
        if not is_provisional(step.picture):
            self._user.journal(step.picture).adopt(steps)
        return self._merge([step])

    def _merge(self, steps: Iterable[Step]) -> set[str]:
        """Take in the steps that are about these files' pictures, and give the files for which any is new."""
        by_picture: dict[str, list[Step]] = {}
        for step in steps:
            for picture in self._known_as.get(step.picture, ()):
                by_picture.setdefault(picture, []).append(replace(step, picture=picture))
                self._last_number = max(self._last_number, step.last_number)
        changed = set()
        for picture, new in by_picture.items():
            before = self._steps.get(picture, [])
            self._steps[picture] = in_order([*before, *new])
            if len(self._steps[picture]) > len(before):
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
