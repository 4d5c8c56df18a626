"""Each fenced block of the manual is run from its own text, or is listed in exemptions.py.

Tests put in their own addresses, names and secrets, and shorter commit intervals.
"""
