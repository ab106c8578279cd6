"""Where the program under test is. The other built programs lie beside it."""

import os
from pathlib import Path

DEFAULT_PROGRAM = Path(__file__).resolve().parents[1] / "build" / "bin" / "shapeproof"
PROGRAM = Path(os.environ.get("SHAPEPROOF_BIN", DEFAULT_PROGRAM)).resolve()
