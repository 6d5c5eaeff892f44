"""The protocol of Section IV-C, and the game that its UEs learn. Start reading at `ue.py`."""
