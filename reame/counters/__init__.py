"""Everything that Reame counts. It holds no text, and knows nothing of the code that it counts for.

An engine keeps `Counters`, of which `Stats` and a tenant's `Activity` are snapshots. `Savings` also outlive
the process, in the cache's index. A server adds its tenants' `Accounts`, and shows them all as `Metrics`.
"""
