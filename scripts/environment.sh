# Sourced by every launcher. Sets $PYTHON to an interpreter that has GOLF's dependencies, installing them the first time.
set -eu

GOLF_ROOT=$(CDPATH="" cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PYTHONPATH="$GOLF_ROOT${PYTHONPATH:+:$PYTHONPATH}"
export PROJECT_ROOT="${PROJECT_ROOT:-$GOLF_ROOT}"

PYTHON=$("$(command -v python3 || command -v python)" "$GOLF_ROOT/scripts/install.py" ${GOLF_EXTRAS:-})
