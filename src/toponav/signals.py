"""The signals that end a run in good order."""

import signal

# Ctrl-Z too: it would freeze a launch's processes all at once, with the wheels still turning.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)
