#!python
"""The `pippin` command of a wheel. It hands over to the program that lies in the package."""

import os
import signal
import sys
from importlib.util import find_spec

package = find_spec("pippin")  # An import would load NumPy.
assert package is not None and package.origin is not None
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.environ.setdefault("PIPPIN_PYTHON", sys.executable)
program = os.path.join(os.path.dirname(package.origin), "pippin")
os.execv(program, [program, *sys.argv[1:]])  # It finds libvips from the name that it is given.
