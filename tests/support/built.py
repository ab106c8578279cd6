"""Where the sources and the program under test are. The other built programs lie beside it."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEFAULT_PROGRAM = ROOT / "build" / "bin" / "shapeproof"
PROGRAM = Path(os.environ.get("SHAPEPROOF_BIN", DEFAULT_PROGRAM)).resolve()
