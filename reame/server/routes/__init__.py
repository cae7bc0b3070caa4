"""The routes, a file for each group. `app.py` lists the groups."""
