"""The data plane: a queue for each UE, served in continuous time. Start reading at `plane.py`.

Data is in Mbit and time in ms from the start of the episode, so rates are in Gbit/s.
"""
