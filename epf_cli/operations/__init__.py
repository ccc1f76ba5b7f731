"""The morning run, its alerts, and the state that it leaves."""
