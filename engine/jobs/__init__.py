"""One module per job. The app, the commands and the Python API are three fronts on these."""
