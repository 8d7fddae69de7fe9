"""Build with `python setup.py build_ext -i`, then run demo.py."""

from Cython.Build import cythonize
from setuptools import Extension, setup

import fasttree

setup(ext_modules=cythonize(Extension("*", ["*.pyx"], include_dirs=[fasttree.get_include()])))
