"""/v1/files and /v1/batches, on the job code of `reame batch`."""
