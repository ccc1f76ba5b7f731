"""Online services, a module each. `fetching.fetch` and `probing.probe` are the ways in."""
