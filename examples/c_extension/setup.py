"""Build with `python setup.py build_ext -i`, then run demo.py."""

from setuptools import Extension, setup

import fasttree

setup(ext_modules=[Extension("stump", ["stump.c"], include_dirs=[fasttree.get_include()])])
