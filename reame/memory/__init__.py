"""What outlives a request: KV blocks, the archive, replies and sessions. docs/formats.md has the files."""
