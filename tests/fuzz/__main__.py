"""`python -m tests.fuzz TARGET [SECONDS]`: a coverage-guided search, with atheris, for input that breaks a target."""

import sys
import tempfile

import atheris

with atheris.instrument_imports(include=["sayso", "h11"]):
    from tests.fuzz.targets import TARGETS

if not sys.argv[1:] or sys.argv[1] not in TARGETS:
    sys.exit(f"Name one of: {', '.join(TARGETS)}")
seconds = sys.argv[2] if sys.argv[2:] else 120
flags = f"-max_total_time={seconds} -max_len=64 -len_control=5 -timeout=20 -print_final_stats=1"
atheris.Setup([sys.argv[0], *flags.split(), f"-artifact_prefix={tempfile.gettempdir()}/"], TARGETS[sys.argv[1]])
atheris.Fuzz()
