from fitline.cli import app

app(prog_name="fitline")
