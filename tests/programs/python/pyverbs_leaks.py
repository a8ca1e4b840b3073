"""pyverbs_leaks.py [tidy]: two functions register memory through pyverbs, and the process ends with both MRs alive."""

import os
import sys

from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD

context = Context(name="rxe0")
pd = PD(context)


def load_weights():
    return MR(pd, 4096, 0)


def load_cache():
    return MR(pd, 4096, 0)


regions = [load_weights(), load_cache()]
if sys.argv[1:] != ["tidy"]:
    os._exit(0)  # as a worker of multiprocessing does; otherwise pyverbs releases everything as Python ends
