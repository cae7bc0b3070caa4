"""What `make lint` and `make format` run, besides other people's tools."""
