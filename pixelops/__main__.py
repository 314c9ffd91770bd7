"""`python -m pixelops`."""

from pixelops.cli.main import main

raise SystemExit(main())
