"""Build with `python setup.py build_ext -i`, then run demo.py."""

from setuptools import Extension, setup

import fasttree

include_dirs = [fasttree.get_include()]
setup(ext_modules=[Extension(name, [f"{name}.c"], include_dirs=include_dirs) for name in ("stump", "rates")])
