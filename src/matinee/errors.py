"""The one exception that means "the input needs changing", as opposed to a bug."""


class MatineeError(ValueError):
    """A mistake in a file, a setting or a request. The message names the cause and the remedy."""
