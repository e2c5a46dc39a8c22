"""The tests that end a solve, whichever engine runs it."""
