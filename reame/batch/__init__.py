"""File-in, file-out jobs.

    inputs -> rows -> question -> plan -> job <-> worker
                                           |
                   output, review, trial <- results

`openai_format` takes the place of `question` and `results` for files whose lines are whole requests.
`kinds` chooses between the two, `resuming` keeps a job on disk, and `background` runs a server's batches.
"""
