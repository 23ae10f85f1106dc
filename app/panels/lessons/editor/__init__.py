"""The lesson editor: an outline, the forms of the lesson and its rounds, and a preview."""
