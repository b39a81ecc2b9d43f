"""Runs and model versions in MLflow. No other package imports it."""

import os

# MLflow reads this as it is imported, and reports usage to its makers unless it is set.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
