import typer

app = typer.Typer(no_args_is_help=True, help="List, change, erase and back up people.")
