"""Calls for the tests of the workers, which cannot import a test's own module."""

import os
import threading

import napari_gametes
from napari_gametes.core.errors import InputError

calls_in_this_process = []


def square(deadly, number):
    if number in deadly:
        os._exit(1)
    return number**2


def die_of_earlier_calls(_, number):
    calls_in_this_process.append(number)
    if number == 1 and len(calls_in_this_process) > 1:
        os._exit(1)
    return number


def refuse(_, number):
    raise InputError(f"not {number}")


def never_end_but_the_first(_, number):
    if number:
        threading.Event().wait()


def pretend_release(release):
    napari_gametes.__version__ = release
