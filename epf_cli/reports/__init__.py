"""What people read: terminal tables, plots, pages and output files."""
