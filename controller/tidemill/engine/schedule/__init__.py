"""Crons and periods as timetables of data intervals. Values in, values out."""
