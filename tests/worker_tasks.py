"""Tasks for the worker tests. Workers cannot import a test module, so they are defined here."""

import os
import threading

import napari_gametes
from napari_gametes.core.errors import InputError

calls_in_this_process = []


def square(fatal_items, number):
    if number in fatal_items:
        os._exit(1)
    return number**2


def die_if_worker_was_used(_, number):
    calls_in_this_process.append(number)
    if number == 1 and len(calls_in_this_process) > 1:
        os._exit(1)
    return number


def raise_input_error(_, number):
    raise InputError(f"not {number}")


def hang_unless_first(_, number):
    if number:
        threading.Event().wait()


def pretend_release(release):
    napari_gametes.__version__ = release
