"""The standard handover: UEs stay attached until event A3 moves them. Start reading at `ue.py`."""
