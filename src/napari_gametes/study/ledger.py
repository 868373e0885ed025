"""Which files in a results folder are the product's own. Only those are ever replaced or deleted."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from napari_gametes.core.errors import ResultsError
from napari_gametes.io.atomic import delete, is_partial


@dataclass(frozen=True)
class Ledger:
    """The files that run.json records as written.

    A run records its files before it writes them, so that a killed run leaves none unaccounted for.

    Attributes
    ----------
    folder : Path
        The results folder.
    written : frozenset of Path
        Files inside it.
    """

    folder: Path
    written: frozenset[Path] = frozenset()

    def check_free(self, wanted: Iterable[Path], inputs: Iterable[Path]) -> None:
        """Refuse a run that would replace a file of the user's, or one of its own inputs.

        Parameters
        ----------
        wanted : iterable of Path
            The files that the run may write.
        inputs : iterable of Path
            The files that it reads.
        """
        # Windows and macOS take names that differ in case for one file.
        ours = {str(path).casefold() for path in self.written}
        for path in sorted(wanted):
            if str(path).casefold() not in ours and path.exists():
                raise ResultsError(
                    f"{self.folder} already holds '{path.relative_to(self.folder).as_posix()}', "
                    "which napari-gametes did not write. Move it, or choose another folder."
                )
        real_folder = self.folder.resolve()
        for path in map(Path.resolve, inputs):
            if path.is_relative_to(real_folder) and self.folder / path.relative_to(real_folder) in self.written:
                raise ResultsError(f"{path} is an input and also one of these results. Choose another folder.")

    def delete(self, paths: Iterable[Path]) -> None:
        """Delete those of the files that are recorded, and what a killed run left half written beside any."""
        doomed = list(self.written.intersection(paths))
        for folder in {self.folder, *(path.parent for path in self.written)}:
            doomed += filter(is_partial, folder.glob(".*"))
        for path in sorted(doomed):
            delete(path)
