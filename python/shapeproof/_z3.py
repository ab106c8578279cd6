"""Loads the z3-solver package's library, so that the extension module finds it."""

import ctypes

from _shapeproof_launcher import z3_folder

if (_folder := z3_folder()) and (_folder / "libz3.so").exists():
    ctypes.CDLL(str(_folder / "libz3.so"))
