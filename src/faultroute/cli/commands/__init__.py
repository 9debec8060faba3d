"""One module per command: parse, call the library, print. Library imports wait until the command runs."""
