from setuptools import Extension, setup

setup(ext_modules=[Extension("stump", ["stump.c"], include_dirs=["."])])
