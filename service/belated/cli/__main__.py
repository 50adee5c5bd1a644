from belated.cli.main import app

app(prog_name="belated")
