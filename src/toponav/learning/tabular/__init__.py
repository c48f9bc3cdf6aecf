"""The classic tabular learners, which maximise reward. They share one compiled loop."""
