"""The experiment that goes into the engine, and the records that come out."""
