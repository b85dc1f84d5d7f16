"""Grading an output: checks in code, rubrics, and models as judges."""
