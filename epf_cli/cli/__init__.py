"""The command line: a module a command, which parses, calls and prints."""
