"""Failures that are shown as one message, without a traceback."""


class InputError(Exception):
    """A file, option or surrounding that the user can put right. The command exits with 2."""


class NodeSilent(Exception):
    """A node did not answer. The message names it."""
