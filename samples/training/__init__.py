"""The scripts that train and judge the built-in models. Run each with `python -m samples.training.NAME`."""
