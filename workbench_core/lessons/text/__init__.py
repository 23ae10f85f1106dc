"""The parts of a lesson's text: its blocks, formulas and pictures. `markup` is the way in."""
