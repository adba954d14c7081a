"""Makes the weights of `DaRM.pretrained()`: `python -m pretraining`."""
