"""Caches that outlive a process: KV blocks, replies and the archive, in RAM, on disk and in a fleet."""
