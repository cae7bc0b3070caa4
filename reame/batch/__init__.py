"""File-in, file-out jobs.

    inputs -> rows -> task -> entries -> plan -> job <-> worker
                                                  |
                          output, review, trial <- results

`openai_format` takes the place of `task` and `results` for files whose lines are whole requests.
"""
