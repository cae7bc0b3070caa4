"""Jobs that fill a sheet's blanks by a task, and the files by which a task is taught.

    input, --examples -> rows -> cells -> lessons -> task <-> worker <- teacher
                                                                |
                                      output, review  <-  job --+

`columns` names what an output adds to a sheet. From that, `cells` tells a person's values from guesses.
"""
