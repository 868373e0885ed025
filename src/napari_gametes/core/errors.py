"""Errors whose message is meant for the user."""


class GametesError(Exception):
    """Something that the user can put right. The message says how."""


class InputError(GametesError, ValueError):
    """An image, a folder or a table cannot be used."""


class SettingsError(GametesError, ValueError):
    """A setting is unknown or out of range."""


class ModelError(GametesError, ValueError):
    """A model cannot be read or trained."""


class ProtocolError(GametesError, ValueError):
    """A protocol is unknown, cannot be read, or cannot have that name."""


class ResultsError(GametesError):
    """A results folder cannot be read, or is not this run's to change."""


class OtherResultsError(ResultsError):
    """A folder holds other or newer results, which are replaced only if the user says so."""


class WriteError(GametesError):
    """A file is locked or the disk is full."""


class ClusterError(GametesError):
    """A cluster has gone away, or has no workers."""


class CameraError(GametesError):
    """A camera cannot be started, or has stopped."""
