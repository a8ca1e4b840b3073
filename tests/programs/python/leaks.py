"""leaks.py MODULE WORK: registers memory through the module `binding` or `extension`, as the function WORK does."""

import contextlib
import ctypes
import importlib
import os
import sys
import threading

rdma = importlib.import_module(sys.argv[1])


def load_weights():
    return rdma.reg_mr()  # <- load_weights


def load_cache():
    return rdma.reg_mr()  # <- load_cache


def two():
    # The shim's caches and the interpreter's optimisations all start after a few hundred calls.
    return [load() for _ in range(500) for load in (load_weights, load_cache)]


def correct():
    for mr in two():
        rdma.dereg_mr(mr)


def in_threads():
    for thread in [threading.Thread(target=load) for load in (load_weights, load_cache)]:
        thread.start()
        thread.join()


def in_native_thread():
    rdma.reg_mr_in_thread()


def through_standard_library():
    with contextlib.ExitStack() as stack:  # <- through_standard_library
        stack.callback(rdma.reg_mr)


def in_child():
    rdma.dereg_mr(load_weights())
    if os.fork() == 0:
        rdma.begin()
        load_cache()
        os._exit(0)
    os.wait()


def twice():
    mr = load_weights()
    rdma.dereg_mr(mr)
    rdma.dereg_mr(mr)  # <- twice


def drop_buffer(buffers):
    buffers.clear()  # <- drop_buffer


def use_dropped_buffer():
    buffers = [bytearray(50000)]
    mr = rdma.reg_buffer(buffers[0])
    drop_buffer(buffers)
    rdma.send(mr)  # <- use_dropped_buffer


def crash():
    ctypes.CDLL(None).strlen(None)  # <- crash


def named():
    """The arguments are the names of a file and a function, as Python expressions."""
    code = load_weights.__code__.replace(co_filename=eval(sys.argv[3]), co_name=eval(sys.argv[4]))
    type(load_weights)(code, globals())()


def deep(depth=500):
    return deep(depth - 1) if depth > 0 else load_weights()


rdma.begin()
globals()[sys.argv[2]]()
rdma.end()
