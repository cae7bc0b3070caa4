"""Running requests: submitting them, choosing their draft sources, and replaying or recording answers."""
