"""stress.py WORK: correct uses of the verbs at awkward moments. What it prints must not depend on `run`."""

import gc
import os
import sys
import threading

import binding
import extension


def cycle():
    binding.dereg_mr(binding.reg_mr())


def locks():
    lock = threading.Lock()
    counts = [0] * 6

    def work(number):
        for _ in range(300):
            extension.cycle_under_lock(number % 2 == 0)
            with lock:
                cycle()
            counts[number] += 1

    sys.setswitchinterval(1e-5)
    descriptors = os.listdir("/proc/self/fd")
    threads = [threading.Thread(target=work, args=[number]) for number in range(len(counts))]
    for thread in threads:
        thread.start()
    for _ in range(10):
        os.waitpid(os.fork() or os._exit(0), 0)
    for thread in threads:
        thread.join()
    print(counts, descriptors == os.listdir("/proc/self/fd"))


def exception():
    try:
        extension.cycle_while_raising()
    except KeyError as error:
        print(repr(error), error.__context__, error.__traceback__.tb_lineno)


def collector():
    finalized = []

    class Garbage:
        def __del__(self):
            finalized.append(extension.dereg_mr(extension.reg_mr()))

    def descend(depth):
        if depth > 0:
            return descend(depth - 1)
        garbage = Garbage()
        garbage.cycle = garbage
        del garbage
        return extension.cycle_and_watch(finalized)

    gc.set_threshold(10)
    print("finalizers in a verb:", sum(descend(40) for _ in range(50)), gc.isenabled())
    gc.collect()
    gc.disable()
    print(descend(1), gc.isenabled(), len(finalized))
    gc.collect()


def sub_interpreter():
    try:
        import _interpreters as interpreters
    except ImportError:
        import _xxsubinterpreters as interpreters
    interpreter = interpreters.create()
    script = f"import sys; sys.path[:] = {sys.path}; import binding as b; b.begin(); b.dereg_mr(b.reg_mr()); b.end()"
    print(interpreters.run_string(interpreter, script))
    interpreters.destroy(interpreter)
    locks()


def daemons():
    """Python ends while threads are in verbs, and while a finalizer has yet to make some."""
    def work(depth):
        while depth == 0:
            cycle()
            busy.release()
        work(depth - 1)

    class Late:
        def __del__(self, cycle_under_lock=extension.cycle_under_lock):
            cycle_under_lock(True)
            cycle_under_lock(False)

    sys.late = Late()
    busy = threading.Semaphore(0)
    for _ in range(8):
        threading.Thread(target=work, args=[60], daemon=True).start()
    for _ in range(16):
        busy.acquire()
    sys.exit(0)


binding.begin()
extension.begin()
globals()[sys.argv[1]]()
extension.end()
binding.end()
