"""Fetching from the online services. docs/sources.md describes them.

Each service has a module that defines a `Service` (base.py), and table.py lists them. A fetch (fetching.py)
makes a job for each service and market. The job works out which days are wanted (plan.py) and splits them
into tasks, which threads download (jobs.py) through a rate-limited link (link.py). The values are then
checked (screening.py) and stored.
"""
