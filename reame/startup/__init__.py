"""From the settings and the host to a loaded model."""
