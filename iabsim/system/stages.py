"""The stages of a run, by the names that its files and commands use."""

PRELUDE = "setup"  # the superframes in which a scheme sets itself up once, before superframe 0
TRAINING = "training"
EVALUATION = "evaluation"
