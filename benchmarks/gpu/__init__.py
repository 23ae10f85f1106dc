"""The parts of gpu_report.py. They import torch only in the process that runs them."""
