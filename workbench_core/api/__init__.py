"""The Python API, one job a module. `workbench_core/__init__.py` lists the public names."""
