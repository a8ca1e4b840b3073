"""The verbs through ctypes, with the same functions as the extension module has."""

import ctypes
import functools
import os
import sys

# In these versions only a call that keeps the GIL has Python frames; see docs/python.md.
library = ctypes.PyDLL if sys.version_info[:2] in [(3, 13), (3, 14)] else ctypes.CDLL
verbs = library(os.environ["FAKE_VERBS"])
memory = ctypes.create_string_buffer(4096)


def declared(name, *arguments):
    function = getattr(verbs, name)
    function.restype, function.argtypes = ctypes.c_void_p, arguments
    return function


handle = ctypes.c_void_p
register = declared("ibv_reg_mr", handle, handle, ctypes.c_size_t, ctypes.c_int)
dereg_mr = declared("ibv_dereg_mr", handle)


def begin():
    global context, pd, reg_mr
    devices = ctypes.cast(declared("ibv_get_device_list", handle)(None), ctypes.POINTER(handle))
    context = declared("ibv_open_device", handle)(devices[0])
    pd = declared("ibv_alloc_pd", handle)(context)
    reg_mr = functools.partial(register, pd, memory, len(memory), 0)  # this adds no Python frame


def end():
    declared("ibv_dealloc_pd", handle)(pd)
    declared("ibv_close_device", handle)(context)
