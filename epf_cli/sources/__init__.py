"""Where data comes from: services and files."""
