"""Run ``python -m r_compat``."""

import sys

from r_compat.cli import main

sys.exit(main())
