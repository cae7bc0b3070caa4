"""OpenAI's uploaded files and batches, which a server runs in the background as jobs."""
