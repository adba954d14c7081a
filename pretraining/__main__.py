"""Overwrites the weights of `DaRM.pretrained()`, in about 40 minutes of one core."""

from pretraining.stages import first_stage, second_stage

first_stage()
second_stage()
