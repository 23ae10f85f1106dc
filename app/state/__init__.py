"""The Workbench and its parts: the state and the rules of the application, with no widgets."""
