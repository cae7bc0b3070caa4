"""How long a test waits, which is only there to turn a hang into a failure."""

PATIENCE = 90
