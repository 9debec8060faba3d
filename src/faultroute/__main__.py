from faultroute.cli.main import run

run()
