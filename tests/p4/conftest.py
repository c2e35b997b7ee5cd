"""These tests borrow the end-to-end harness and the offload tests' namespaces."""
import sys
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("e2e", "offload")]
