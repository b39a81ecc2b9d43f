"""Progress lines. The command line shows them; a program opts in through `logging`."""

import logging

log = logging.getLogger("medcode_spark")
