"""A lesson with its measured figures, as one HTML file or as a PDF."""

from workbench_core.lessons.handout.saving import check_handout_path, save_handout

__all__ = ["check_handout_path", "save_handout"]
