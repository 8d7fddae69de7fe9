"""Build with `python setup.py build_ext -i`, then run demo.py."""

from Cython.Build import cythonize
from setuptools import Extension, setup

import fasttree

extension = Extension("decision_list", ["decision_list.pyx"], include_dirs=[fasttree.get_include()])
setup(ext_modules=cythonize(extension))
