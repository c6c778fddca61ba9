#!python
"""The command `flopwise` of a repaired wheel. It starts the real program, which lies beside the bundled libraries.

It replaces auditwheel's launcher, which does not find the program after `pip install --user`.
"""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("flopwise")
if package is None or package.origin is None:
    sys.exit("flopwise: the package flopwise is missing; install it again")
# Python ignores these signals, and the program would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(os.path.dirname(package.origin) + ".scripts/flopwise", sys.argv)
