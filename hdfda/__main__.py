"""Run the command line as ``python -m hdfda``."""

from hdfda.cli import main

raise SystemExit(main())
