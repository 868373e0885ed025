"""Keep one widget's form, model and finder in sync with the shared protocol."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal
from qtpy.QtWidgets import QLineEdit

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.classes import append_new_names
from napari_gametes.core.errors import GametesError, ProtocolError, SettingsError
from napari_gametes.core.settings import CALIBRATION, Settings
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.protocol.shared import SharedProtocol
from napari_gametes.plugin.setup import FILE_SETTINGS, Setup
from napari_gametes.study.protocols.protocol import NAME_LISTS, Protocol
from napari_gametes.study.protocols.store import copy_into_protocol

_POLL_MS = 1000  # for changes made in another window


class Binding(QObject):
    """Stores each change that the user makes to a widget's controls in the protocol, one value at a time.

    The set-up of opened results is shown in the controls, but is not stored.

    Attributes
    ----------
    shared : SharedProtocol
        The gamete's active protocol.
    is_filling : bool
        Whether the controls are being set by the program, and not by the user in this widget.
    is_overridden : bool
        Whether the controls show a set-up from opened results that differs from the protocol.
    changed : Signal
        Emitted when the protocol or its problems have changed.
    calibrated : Signal
        Emitted when the user has changed the pixel size in this widget.
    """

    changed = Signal()
    calibrated = Signal()

    def __init__(self, dock: Dock, setup: Setup) -> None:
        super().__init__(dock)
        self.setup = setup
        self.shared = SharedProtocol.for_gamete(setup.analysis_type.settings_type)
        self.is_filling = False
        self.is_overridden = False
        self._form = setup.form
        self._choosers = {title.lower(): chooser for title, chooser in setup.choosers.items()}
        self._shows_results = False
        self._problems: dict[str, str] = {}
        self._load_errors: dict[str, str] = {}  # why the protocol's "model" or "finder" cannot be read
        self._result_settings = self._settings_that_determine(self.protocol.settings)
        self._last_values: dict[str, Any] = {}  # the form's values when it was last filled or stored
        self._storing: Collection[str] = ()
        self._last_protocol = self.protocol
        self.restore()

        for field in self._form.fields.values():
            field.changed.connect(self._store_form)
        self._line_edits = [field.native for field in self._form.fields.values() if isinstance(field.native, QLineEdit)]
        for line in self._line_edits:
            line.editingFinished.connect(self._on_editing_finished)
        for kind, chooser in self._choosers.items():
            chooser.chosen.connect(partial(self._store_learned, kind))
        self._form.on_load.append(self._on_settings_loaded)
        self.shared.changed.connect(self._on_protocol_changed)
        timer = QTimer(self, interval=_POLL_MS)
        timer.timeout.connect(self.shared.refresh)
        timer.start()
        dock.on_close += [timer.stop, lambda: self.shared.changed.disconnect(self._on_protocol_changed)]

    @property
    def protocol(self) -> Protocol:
        """The active protocol, with the objective of this widget's workflow."""
        return self.shared.protocol.for_command(self.setup.workflow_type.command)

    @property
    def problems(self) -> list[str]:
        """Sentences about the parts of the protocol that could not be applied or saved."""
        return list(filter(None, [*self.read_errors, self.shared.problem, *self._problems.values()]))

    @property
    def read_errors(self) -> list[str]:
        """Sentences about the parts of the protocol that cannot be read. They block runs until the user decides."""
        return list(filter(None, [self.shared.load_error, *self._load_errors.values()]))

    def check_readable(self) -> None:
        """Raise an error if a run would use a fallback that the user has not accepted."""
        if self.read_errors:
            raise ProtocolError(
                "Nothing was run, since a part of the set-up cannot be read. Choose another, or press Go on without it."
            )

    def accept_fallbacks(self) -> None:
        """Accept the fallbacks for the parts that cannot be read. Their files are not deleted."""
        without = dict.fromkeys(self._load_errors)
        if self.shared.load_error:
            self.shared.switch(self.shared.protocol)
        self.edit(lambda protocol: protocol.with_learned(without))

    def differences(self) -> list[str]:
        """Return the titles of the controls whose values differ from the protocol's."""
        titles = []
        for kind, chooser in self._choosers.items():
            if not self.protocol.has_learned(kind, chooser.fingerprint):
                titles.append(kind.capitalize())
        settings = self.protocol.settings
        for name in self._result_settings:
            is_compared = name not in (*settings.per_image, "prefer_own_pixel_size")
            if is_compared and self._form.value(name) != getattr(settings, name):
                titles.append(self._form.title(name))
        return titles

    def edit(self, edit: Callable[[Protocol], Protocol]) -> None:
        """Change the protocol. A change of the selected objective applies only to this widget's workflow."""
        command = self.setup.workflow_type.command
        self.shared.edit(lambda protocol: edit(protocol.for_command(command)).for_command(None))

    def store_settings(self, **values: Any) -> None:
        """Store settings in the protocol."""
        self.edit(lambda protocol: protocol.with_settings(**values))

    def append_names(self, **more: Collection[str]) -> None:
        """Append the classes and tags that the protocol does not have yet."""

        def append(protocol: Protocol) -> Protocol:
            lists = {name: append_new_names(getattr(protocol.settings, name), more[name]) for name in more}
            return protocol.with_settings(**lists)

        if append(self.protocol).to_json() != self.protocol.to_json():
            self.edit(append)

    def calibrate(self, edit: Callable[[Protocol], Protocol]) -> None:
        """Change the objectives, and apply the selected one in this widget, overriding any typed or opened size."""
        self.edit(edit)
        self._fill(CALIBRATION)
        self._emit_changed()
        self.calibrated.emit()

    def show_results(self, analysis: Analysis) -> None:
        """Show the set-up that produced some opened results, without changing the protocol."""
        self._result_settings = self._settings_that_determine(analysis.settings)
        with self._filling():
            for kind, chooser in self._choosers.items():
                chooser.use(getattr(analysis, kind))
            own = {name: value for name, value in self.protocol.settings if name not in self._result_settings}
            self._form.show(analysis.settings.model_copy(update=own))
        self._shows_results = True
        self.is_overridden = bool(self.differences())
        self.changed.emit()

    def leave_results(self) -> None:
        """Discard values that applied only to the last images: their results' set-up, or an overriding pixel size."""
        if self._shows_results:
            self.restore()
        else:
            self._fill(CALIBRATION)
            self.changed.emit()

    def clear_per_image_settings(self) -> None:
        """Reset the settings that describe one sample or image, such as the dilution, before the next is analysed."""
        with self._filling():
            for name in self.protocol.settings.per_image:
                self._form.set_value(name, getattr(self.protocol.settings, name))

    def restore(self) -> None:
        """Reset all controls to the protocol's values."""
        self._shows_results = False
        self.is_overridden = False
        self._problems.pop("form", None)
        self._fill([*self._choosers, *type(self.protocol.settings).model_fields])
        self.changed.emit()

    def adopt(self) -> None:
        """Store the set-up that the controls show in the protocol."""
        values = self._form.settings().model_dump(include=set(self._result_settings))
        files = {kind: copy_into_protocol(self.protocol, chooser.value) for kind, chooser in self._choosers.items()}
        self.edit(lambda protocol: protocol.with_settings(**values).with_learned(files))
        self._load_errors.clear()
        self.is_overridden = False
        self.changed.emit()

    def _settings_that_determine(self, settings: Settings) -> list[str]:
        """Return the names of the settings that determined some results. The others are taken from the protocol."""
        names = [*self._form.names_in("method", "main", "advanced"), *FILE_SETTINGS, "prefer_own_pixel_size"]
        if self.setup.own_settings:
            names = list(self.setup.own_settings)
        elif settings.as_published:  # the paper's classifier may be fitted during the analysis
            names += self._form.names_in("training")
        names += self._form.names_in("report") if settings.limits else []
        return names + [name for name in self._form.names_in("colour") if getattr(settings, name)]

    def _emit_changed(self) -> None:
        """Emit `changed`, and clear `is_overridden` if the controls match the protocol again."""
        if self.is_overridden and not self.differences():
            self.is_overridden = False
        self.changed.emit()

    @contextmanager
    def _filling(self) -> Iterator[None]:
        was_filling = self.is_filling
        self.is_filling = True
        try:
            yield
        finally:
            self.is_filling = was_filling
            self._last_values = self._values()

    def _values(self) -> dict[str, Any]:
        return {name: self._form.value(name) for name in self._form.fields}

    def _fill(self, names: Collection[str]) -> None:
        """Set the named controls from the protocol. The names may include "model" and "finder"."""
        with self._filling():
            for kind in self._choosers:
                if kind in names:
                    self._fill_chooser(kind)
            for name, value in self.protocol.settings:
                if name in names:
                    self._form.set_value(name, value)

    def _fill_chooser(self, kind: str) -> None:
        self._problems.pop(kind, None)
        self._load_errors.pop(kind, None)
        path = getattr(self.protocol, kind)
        try:
            self._choosers[kind].use(path)
        except GametesError as error:
            self._choosers[kind].use(None)
            reason = str(error).replace(str(path), "Its file") if path.exists() else "Its file is missing."
            self._load_errors[kind] = f"The protocol's {kind} '{path.stem}' cannot be read. {reason}"

    def _on_protocol_changed(self) -> None:
        """Update the controls for the protocol's changes, except those that this widget is storing."""
        before = self._last_protocol
        now = self.protocol
        self._last_protocol = now
        if now.folder != before.folder:
            self.restore()
            return
        names = {name for name, value in now.settings if value != getattr(before.settings, name)}
        names |= {kind for kind in self._choosers if getattr(now, kind) != getattr(before, kind)}
        if names & set(CALIBRATION):
            names |= set(CALIBRATION)
        # Another widget may have restored a missing file under the same name.
        names |= set(self._load_errors)
        names -= set(self._storing)
        if self.is_overridden:
            for kind in names & set(self._load_errors):
                if getattr(now, kind) != getattr(before, kind):
                    del self._load_errors[kind]
            names -= {*self._result_settings, *self._choosers}
        if names:
            self._fill(names)
        self._emit_changed()

    def _store_form(self, *_: Any) -> None:
        if self.is_filling:
            return
        values = {name: value for name, value in self._values().items() if value != self._last_values[name]}
        if "pixel_size" in values:  # typed for these images, so it overrides their own pixel size
            self._last_values["pixel_size"] = values["pixel_size"]
            self._last_values["prefer_own_pixel_size"] = False
            with self._form.fields["prefer_own_pixel_size"].changed.blocked():
                self._form.fields["prefer_own_pixel_size"].value = False
            self._store({"pixel_size": values.pop("pixel_size")})
            self.calibrated.emit()
        self._store({name: value for name, value in values.items() if name not in CALIBRATION})
        if "as_published" in values:
            self.setup.on_method_switched()

    def _on_editing_finished(self) -> None:
        for line in self._line_edits:
            line.setModified(False)
        self._store_form()

    def _store(self, values: dict[str, Any]) -> None:
        """Store changed fields. Values that are inconsistent are held back until a later change makes them valid."""
        self._problems.pop("form", None)
        self._storing = [*values, *CALIBRATION] if "pixel_size" in values else list(values)
        held_back = self._result_settings if self.is_overridden else ()
        kept = {name: value for name, value in values.items() if name not in held_back}
        try:
            if kept:
                self.store_settings(**kept)
            self._last_values |= values
        except SettingsError as error:
            if not any(
                line.isModified() for line in self._line_edits
            ):  # text that is still being typed is not an error
                self._problems["form"] = f"Not in the protocol yet: {error}"
        finally:
            self._storing = ()
        self._emit_changed()

    def _store_learned(self, kind: str) -> None:
        """Store the selected model or finder, and for a model, its classes and the settings that must match it."""
        if self.is_filling:
            return
        learned = self._choosers[kind].value
        settings = self.protocol.settings
        names = ["as_published", *settings.published_values, *settings.per_model] if kind == "model" else []
        values = {name: self._form.value(name) for name in names}
        self._problems.pop(kind, None)
        self._load_errors.pop(kind, None)
        self._storing = [kind, *names]
        try:
            path = copy_into_protocol(self.protocol, learned)
            self.edit(lambda protocol: protocol.with_settings(**values).with_learned({kind: path}))
            self._last_values |= values
        except GametesError as error:
            self._problems[kind] = f"This {kind} could not be saved in the protocol. {error}"
        finally:
            self._storing = ()
        self.append_names(classes=getattr(learned, "classes", ()))
        self._emit_changed()

    def _on_settings_loaded(self, settings: Settings) -> None:
        """Append the classes and tags of a loaded settings file to the protocol's, which keep their positions."""
        self.append_names(**{name: getattr(settings, name) for name in NAME_LISTS})
        others = {name: getattr(settings, name) for name in self._form.hidden_values if name not in NAME_LISTS}
        self._store(others)
        self._fill(NAME_LISTS)
