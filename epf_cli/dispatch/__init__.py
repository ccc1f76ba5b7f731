"""A unit's schedule, its risk, and what past schedules would have earned."""
