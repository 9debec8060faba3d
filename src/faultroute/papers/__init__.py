"""One module per paper: its experiments, with each printed value beside ours."""
