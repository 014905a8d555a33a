"""Compile the hot loops ahead of use: `python -m fitline.inference.warm`."""

from importlib import import_module


def warm_up() -> None:
    """Loops compile, or load from their cache, as their modules are imported."""
    import_module("fitline.inference.predictor")
    import_module("fitline.inference.json_outline")


if __name__ == "__main__":
    warm_up()
